use std::collections::BTreeSet;

use super::*;
use crate::choices::Choices;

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
fn no_branch_can_name_anything_outside_the_subset() {
    for (dead, name) in [
        ("(funcall 'eval '(open 'file))", "eval"),
        ("(apply 'open '(file))", "open"),
        ("(multiple-value-call 'load 0)", "load"),
        ("(funcall '(lambda () (quit)))", "(lambda () (quit))"),
        ("(funcall 'when 0)", "when"),
        ("#'eval", "eval"),
        ("(flet ((f () (eval 0))))", "eval"),
        ("(lambda (&key (a (eval 0))))", "eval"),
        ("(load-time-value 0)", "load-time-value"),
        ("(the (satisfies eval) 0)", "(satisfies eval)"),
        ("(the (values (satisfies eval)) 0)", "(satisfies eval)"),
        ("(let (a) (declare (type (satisfies eval) a)))", "(satisfies eval)"),
        ("(let (a) (declare ((satisfies eval) a)))", "(satisfies eval)"),
        ("(locally (declare (ftype function f)))", "ftype"),
        ("(locally (declare (inline eval)))", "eval"),
        ("(locally (declare (optimize (inhibit-warnings 3))))", "(inhibit-warnings 3)"),
        ("'cl:eval", "cl:eval"),
        ("':cl::eval", ":cl::eval"),
        ("'|eval|", "|eval|"),
        ("'e\\val", "e\\val"),
    ] {
        let message = form(&format!("(if (id 0) 0 {dead})")).unwrap_err().to_string();
        assert!(message.contains(&format!("`{name}` is outside")), "{dead}: {message}");
    }
}

#[test]
fn a_forms_own_names_are_never_imported() {
    let own = form("(flet ((open (*package*) (list *package* :k 'eval))) (open '(a b)))").unwrap();
    assert_eq!(own.outcome().values, "(((a b) :k eval))");
    let imports =
        "compilation-speed debug declare flet lambda list optimize quote safety space speed";
    assert_eq!(own.imports(Policy::default()).join(" "), imports);
}

/// Why `body` is unspecified. Such a form can be read, but not generated or reached by shrinking.
fn why_unspecified(body: &str) -> Option<String> {
    let form = form(body).unwrap_or_else(|error| panic!("{body}: {error}"));
    assert_eq!(Form::new(form.datum().clone()).is_err(), form.why_unspecified().is_some());
    form.why_unspecified().map(str::to_owned)
}

#[test]
fn multiple_value_call_may_refuse_what_is_no_function_before_its_arguments() {
    let call = |function| format!("(block a (multiple-value-call {function} (return-from a)))");
    assert!(why_unspecified(&call("(list)")).is_some_and(|it| it.contains("no function")));
    assert_eq!(why_unspecified(&call("#'list")), None);
}

#[test]
fn features_say_how_arguments_and_values_are_matched() {
    for (body, expected) in [
        ("((lambda (&optional a (b 1))))", "&optional, a default"),
        (
            "((lambda (&optional (a (id 1) b))) 0)",
            "&optional, a computed default, a supplied-p variable",
        ),
        (
            "((lambda (&rest a)) (values))",
            "&rest, an argument with no or several values, surplus arguments",
        ),
        ("(multiple-value-bind (a) (values))", "multiple-value-bind, no values to bind"),
    ] {
        let form: Form = format!("((lambda () {body}))").parse().unwrap();
        assert_eq!(Vec::from_iter(form.features()).join(", "), expected);
    }
}

#[test]
fn no_outcome_depends_on_which_value_is_true() {
    let truths = "(evenp 2), (< 1 2), (eq :a :a), (eql 1 1), (consp '(1)), (symbolp nil), \
        ((lambda (&optional (a 0 p)) p) 1), ((lambda (&key (a 0 p)) p) :a 1)";
    for truth in truths.split(", ") {
        for dependent in [
            "x",
            "(or x 1)",
            "(cond (x))",
            "(cons 1 x)",
            "(progn (note x) 0)",
            "(not (eq x t))",
            "(not (eql x x))",
            "(not (symbolp x))",
            "(not (integerp x))",
            "(not (the symbol x))",
            "(let ((y x)) (declare (type symbol y)))",
            "(catch t (throw x 0))",
            "(get-properties '(t 1) (list x))",
            "((lambda (&key &allow-other-keys)) x 0)",
        ] {
            let body = format!("(let ((x {truth})) {dependent})");
            assert!(why_unspecified(&body).is_some_and(|it| it.contains("true value")), "{body}");
        }
        for independent in [
            "(if (id x) 1 2)",
            "(not (not x))",
            "(and x 1)",
            "(eq x nil)",
            "(length (list x (the t x)))",
            "((lambda (&key)) :b 0 :allow-other-keys x)",
        ] {
            let body = format!("(let ((x {truth})) {independent})");
            assert_eq!(why_unspecified(&body), None, "{body}");
        }
    }
    assert_eq!(why_unspecified("(values (evenp 1) (null nil) (and))"), None);
}

#[test]
fn a_mismatched_call_is_found_though_it_is_never_reached() {
    let in_dead_code = |call: &str| why_unspecified(&format!("(if (id 0) 0 {call})"));
    for (call, problem) in [
        ("(floor)", "`floor` gets too few"),
        ("(funcall 'car 1 2)", "`car` gets too many"),
        ("(apply #'funcall #'cons '(1))", "`cons` gets too few"),
        ("(apply #'car 1 (list* 2 (id nil)))", "too many"),
        ("(multiple-value-call #'car (floor 1))", "too many"),
        ("(multiple-value-call #'car (spread) 1 2)", "too many"),
        ("(multiple-value-call #'cons (if (id 0) 1 (values)))", "too few"),
        ("(let ((f (lambda (a)))) (funcall f))", "too few"),
        ("(let* ((f #'car) (g f)) (funcall g))", "too few"),
        ("(flet ((f (g) (funcall g 1))) (f (lambda ())))", "too many"),
        ("(flet ((f () (values 1 2))) (multiple-value-call #'car (f)))", "too many"),
        ("(labels ((f () (g)) (g (a) (f))))", "too few"),
        ("((lambda (&rest r) (apply #'car r)))", "too few"),
        ("(lambda (&optional (a (car))))", "too few"),
        ("((lambda (&key a)) :a)", "odd number"),
        ("((lambda (&key a)) :b 1)", "unknown keyword `:b`"),
        ("((lambda (&key &allow-other-keys)) 0 1)", "unknown keyword `0`"),
    ] {
        assert!(in_dead_code(call).is_some_and(|it| it.contains(problem)), "{call}");
    }
    for call in [
        "(car 0)",
        "(funcall (id #'car))",
        "(multiple-value-call #'cons (spread))",
        "(multiple-value-call #'cons (if (id 0) 1 (values 1 2)))",
        "(multiple-value-call #'cons (block b (return-from b (values 1 2)) 1))",
        "(let ((car #'list)) (funcall car))",
        "(let ((f #'car)) (setq f #'list) (funcall f))",
        "(let ((*a* #'car)) (let ((f (lambda () (funcall *a*)))) f))",
        "(flet ((f ())) (flet ((f (a) (f))) (f 1)))",
        "((lambda (&key a)) :b 1 (id :allow-other-keys) t)",
    ] {
        assert_eq!(in_dead_code(call), None, "{call}");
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
    let chain = |link: fn(usize) -> String| (1..2_000).map(link).collect::<String>();
    for dead in [
        format!(
            "(labels ((f0 ()) {}) (f1999))",
            chain(|n| format!("(f{n} () (f{0}) (f{0}))", n - 1))
        ),
        format!("(let* ((a '(1)) {}))", chain(|_| "(a (apply #'list* 1 1 (list a)))".into())),
        format!("{}1{}", "((lambda () ".repeat(45), "))".repeat(45)),
    ] {
        assert!(form(&format!("(if (id 0) 0 {dead})")).is_ok());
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
        progn not *a* floor get-properties";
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
        assert_eq!(Vec::from_iter(form.features()), ["&key", "unwind-protect"], "{form}");
        assert_eq!(form.to_string().lines().count(), 1, "{form}");
    }
}

#[test]
fn shrinking_puts_no_mismatched_call_in_dead_code() {
    let start = form("(if (id nil) (floor 7 2) 1)").unwrap();
    let texts: Vec<_> = start.smaller().map(|form| form.to_string()).collect();
    assert!(texts.iter().any(|text| text.contains("(floor 7)")));
    assert!(texts.iter().all(|text| !text.contains("(floor)")));
    let start = form("(let ((f (lambda (a) 0))) (if (id nil) (funcall f 7) (car '(1))))").unwrap();
    let is_mismatched = |text: &str| text.contains("(lambda (a)") && text.contains("(funcall f)");
    assert!(start.smaller().all(|form| !is_mismatched(&form.to_string())));
}
