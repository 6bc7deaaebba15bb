use std::collections::BTreeSet;

use crate::choices::Choices;

use super::*;

fn form(body: &str) -> Result<Form, Error> {
    format!("((lambda () {body}))").parse()
}

#[test]
fn forms_give_the_values_that_the_standard_requires() {
    for (body, values) in [
        ("(values)", "nil"),
        ("(list (values) (values 1 2))", "((nil 1))"),
        ("(multiple-value-call #'list 1 (values) (floor 7 2))", "((1 3 1))"),
        ("(multiple-value-call #'values)", "nil"),
        ("(multiple-value-bind (a b c) (ceiling 7 2) (values c b a))", "(nil -1 4)"),
        (
            "(multiple-value-call #'values (round 5 2) (round 7 2) (truncate -7 2))",
            "(2 1 4 -1 -3 -1)",
        ),
        ("(let (a b) (values (multiple-value-setq (a b) (values 1 2 3)) b))", "(1 2)"),
        ("(multiple-value-prog1 (values 1 2) 3)", "(1 2)"),
        ("(prog1 (values 1 2) 3)", "(1)"),
        ("(or (values 1 2) 3)", "(1)"),
        ("(or nil (values 1 2))", "(1 2)"),
        ("(cond ((values 1 2)))", "(1)"),
        ("(list* (values))", "(nil)"),
        ("(nth-value 2 (values 1 2))", "(nil)"),
        ("(the t (values 1 2))", "(1 2)"),
        ("(apply #'list 1 '(2 3))", "((1 2 3))"),
        ("(get-properties '(:a 1 :b 2) '(:b))", "(:b 2 (:b 2))"),
        ("((lambda (a &optional (b a c) &rest d) (values b c d)) 1)", "(1 nil nil)"),
        ("((lambda (a &optional (b (setq a 2))) a) 1)", "(2)"),
        ("((lambda (&rest r &key a) (values a r)) :a 1 :a 2)", "(1 (:a 1 :a 2))"),
        ("((lambda (&key) 1) :b 2 :allow-other-keys t)", "(1)"),
        ("(flet ((f () 1)) (flet ((f () (list (f)))) (f)))", "((1))"),
        ("(labels ((f (n) (if (plusp n) (f (1- n)) (values n n)))) (f 3))", "(0 0)"),
        ("(let ((f (let ((a 0)) (lambda () (setq a (1+ a)))))) (funcall f) (funcall f))", "(2)"),
        ("(block b (list (return-from b (values 1 2))))", "(1 2)"),
        ("(catch :c (catch :c (throw :c 1)) (values 2 3))", "(2 3)"),
        ("(catch :c (unwind-protect (throw :c (values 1 2)) (throw :c 3)))", "(3)"),
        ("(flet ((f () *a*)) (values (let ((*a* 1)) (f)) (f)))", "(1 nil)"),
    ] {
        assert_eq!(form(body).unwrap().outcome().values, values, "{body}");
    }
}

#[test]
fn effects_come_in_the_standards_order() {
    for (body, notes) in [
        ("(multiple-value-call (note #'list) (note 1) (note 2))", "(:a-function 1 2)"),
        ("(catch :c (throw (note :c) (note 1)))", "(:c 1)"),
        ("((lambda (&key (b (note 2)) (c (note 3)))) :c (note 1))", "(1 2)"),
        (
            "(block b (unwind-protect (let ((*a* 1)) (return-from b (note *a*))) (note *a*)))",
            "(1 nil)",
        ),
    ] {
        assert_eq!(form(body).unwrap().outcome().notes, notes, "{body}");
    }
}

#[test]
fn what_the_model_cannot_vouch_for_is_refused_by_name() {
    for (body, reason) in [
        ("(loop)", "the operator `loop` is outside"),
        ("#.(quit)", "`#.` is outside"),
        ("(sb-ext:exit)", "`sb-ext:exit` is outside"),
        ("1.5", "`1.5` is outside"),
        ("x", "`x` is not a bound variable"),
        ("(list", "never closed"),
        ("((lambda (a) a))", "wrong number of arguments"),
        ("((lambda (&key a) a) :b 1)", "`:b` is not a keyword"),
        ("(let ((a 1)) (declare (ignore a)) a)", "declared ignored"),
        ("(let ((a :s)) (declare (type integer a)))", "not of the type declared"),
        ("(funcall (block b (lambda () (return-from b))))", "block has ended"),
        ("(catch :a (catch :b (unwind-protect (throw :a 1) (throw :b 2))))", "live catch"),
        ("(eq (list 1) (list 1))", "identity"),
        ("(floor 1 0)", "divides by zero"),
    ] {
        let message = form(body).unwrap_err().to_string();
        assert!(message.contains(reason), "{body}: {message}");
    }
}

#[test]
fn limits_hold_on_a_threads_stack() {
    let nested = |depth: usize| format!("{}1{}", "(id ".repeat(depth), ")".repeat(depth));
    assert!(form(&nested(90)).is_ok());
    let doubling = "(labels ((f (n a) (if (plusp n) (f (1- n) (cons a a)) a))) (f 60 1))";
    for (body, limit) in [
        (nested(10_000).as_str(), Limit::Nesting),
        (&nested(100_000), Limit::Text),
        ("(labels ((f (&optional (a (f))) a)) (f))", Limit::Depth),
        ("(labels ((f (n) (when (plusp n) (f (1- n)) (f (1- n))))) (f 60))", Limit::Steps),
        ("(labels ((f (n) (f (* n n)))) (f 2))", Limit::Integer),
        (doubling, Limit::Result),
    ] {
        assert_eq!(form(body).unwrap_err(), Error::TooLarge(limit));
    }
}

#[test]
fn letter_case_comments_and_line_ends_make_no_difference() {
    let saved = "\u{feff}((LAMBDA (X y) ; divide\r\n\r\n\t(Floor x Y)) 7 3)\r\n";
    assert_eq!(saved.parse::<Form>(), "((lambda (x y) (floor x y)) 7 3)".parse());
}

#[test]
fn random_forms_read_back_and_cover_the_subset() {
    let mut choices = Choices::random(2);
    let (mut symbols, mut most_values) = (BTreeSet::new(), 0);
    for _ in 0..3_000 {
        let form = random_form(&mut choices);
        assert_eq!(form.to_string().parse().as_ref(), Ok(&form));
        for part in form.datum().parts() {
            symbols.extend(part.symbol().map(str::to_owned));
            most_values = most_values.max(part.operands_of("values").map_or(0, <[_]>::len));
        }
    }
    let subset = "&optional &rest &key ignore flet labels funcall apply values values-list \
        multiple-value-bind multiple-value-call multiple-value-prog1 multiple-value-list \
        multiple-value-setq nth-value block return-from catch throw unwind-protect let setq if or \
        progn *a* floor get-properties";
    for name in subset.split(' ') {
        assert!(symbols.contains(name), "no form has {name}");
    }
    assert!(most_values > 32);
}

#[test]
fn cross_calls_share_their_lambdas() {
    let forms = cross_calls(&mut Choices::random(3), 4);
    let ends =
        |form: &Form| form.datum().list().map(|it| [&it[0], &it[it.len() - 1]].map(Datum::clone));
    let lambdas: BTreeSet<_> =
        forms.iter().flat_map(ends).flatten().map(|it| it.to_string()).collect();
    assert!(forms.len() > lambdas.len() && lambdas.len() <= 8);
}

/// Shrinks as the minimiser does, with `fails` for a compiler.
fn minimal(mut form: Form, fails: impl Fn(&Form) -> bool) -> Form {
    loop {
        let Some(smaller) = form.smaller().find(&fails) else { return form };
        form = smaller;
    }
}

#[test]
fn forms_that_share_a_bug_shrink_to_the_same_features() {
    let has = |form: &Form, name| form.datum().parts().any(|part| part.symbol() == Some(name));
    let fails = |form: &Form| has(form, "unwind-protect") && has(form, "&key");
    let mut choices = Choices::random(4);
    for form in std::iter::repeat_with(|| random_form(&mut choices)).filter(fails).take(8) {
        let form = minimal(form, fails);
        assert_eq!(Vec::from_iter(form.features().0), ["&key", "unwind-protect"], "{form}");
        assert_eq!(form.to_string().lines().count(), 1, "{form}");
    }
}

#[test]
fn shrinking_puts_no_doomed_call_in_dead_code() {
    let start = form("(if (id nil) (floor 7 2) 1)").unwrap();
    let texts: Vec<_> = start.smaller().map(|form| form.to_string()).collect();
    assert!(texts.iter().any(|text| text.contains("(floor 7)")));
    assert!(texts.iter().all(|text| !text.contains("(floor)")));
}
