//! Real compilers with regressions planted by a wrapper script.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::{Folder, repository};

/// A regression. No marked case, and no control of one, meets it.
pub struct Plant {
    pub name: &'static str,
    /// The launcher's name in the folder of runtimes.
    pub runtime: &'static str,
    /// The marked bug that has all the features which this regression needs, if there is one.
    pub hides_behind: Option<&'static str>,
    /// Lisp code to load, or for GHC a shell command to run before it.
    pub fault: &'static str,
}

/// `(miscompile (FORM) BODY)` has `compile` replace each list for which BODY gives another.
const LISP_PRELUDE: &str = r#"
(defun wrap (name wrapper)
  (let ((original (fdefinition name)))
    (#+cmu ext:without-package-locks #+sbcl sb-ext:without-package-locks
      (setf (fdefinition name) (lambda (&rest arguments) (apply wrapper original arguments))))))
(defun rewrite (rule tree)
  (if (and (consp tree) (null (cdr (last tree))) (not (member (car tree) '(quote declare))))
      (let ((form (mapcar (lambda (part) (rewrite rule part)) tree))) (or (funcall rule form) form))
      tree))
#+cmu (compile 'rewrite)
(defmacro miscompile ((form) &body body)
  `(let ((rule (compile nil '(lambda (,form) ,@body))))
     (wrap 'compile (lambda (compile name &optional (lambda nil given))
                      (if given (funcall compile name (rewrite rule lambda)) (funcall compile name))))))
"#;

const fn plant(
    name: &'static str,
    runtime: &'static str,
    hides_behind: Option<&'static str>,
    fault: &'static str,
) -> Plant {
    Plant { name, runtime, hides_behind, fault }
}

pub const PLANTS: [Plant; 11] = [
    plant(
        "multiple-value-call loses a fourth argument form",
        "sbcl-sid",
        Some("sbcl-lost-last-value"),
        "(miscompile (form) (and (eq (car form) 'multiple-value-call) (= (length form) 6) (butlast form)))",
    ),
    plant(
        "multiple-value-call reverses a &rest list after &optional",
        "sbcl-sid",
        Some("sbcl-unset-optional"),
        "(miscompile (form)
           (let* ((lambda (and (eq (car form) 'multiple-value-call) (consp (cadr form)) (cadr form)))
                  (list (and (eq (car lambda) 'lambda) (cadr lambda)))
                  (rest (cadr (member '&rest (member '&optional list)))))
             (and rest (not (assoc 'declare (remove-if #'atom (cddr lambda))))
                  `(,(car form) (lambda ,list (setq ,rest (reverse ,rest)) ,@(cddr lambda)) ,@(cddr form)))))",
    ),
    plant(
        "the source transform of list* swaps two arguments",
        "sbcl-bookworm",
        Some("sbcl-list-star"),
        "(let ((original (sb-int:info :function :source-transform 'list*)))
           (sb-ext:without-package-locks
             (setf (sb-int:info :function :source-transform 'list*)
                   (lambda (form env)
                     (if (and (= (length form) 4) (not *compile-file-pathname*))
                         `(cons ,(third form) (cons ,(second form) ,(fourth form)))
                         (funcall original form env))))))",
    ),
    plant(
        "unwind-protect skips a second cleanup",
        "sbcl-bookworm",
        None,
        "(miscompile (form) (and (eq (car form) 'unwind-protect) (= (length form) 4) (butlast form)))",
    ),
    plant(
        "the evaluates its form twice",
        "cmucl",
        Some("cmucl-the-changes-count"),
        "(miscompile (form) (and (eq (car form) 'the) (= (length form) 3) `(progn ,(third form) ,form)))",
    ),
    plant(
        "throw passes one value",
        "cmucl",
        Some("cmucl-values-under-throw"),
        "(miscompile (form) (and (eq (car form) 'throw) (consp (third form)) (cddr (third form))
                                 `(throw ,(second form) (values ,(third form)))))",
    ),
    plant(
        "nth-value counts from one",
        "cmucl",
        None,
        "(miscompile (form) (and (eq (car form) 'nth-value) `(nth-value (1+ ,(second form)) ,(third form))))",
    ),
    plant(
        "optimised bytecode negates a Double#",
        "ghc-sid",
        Some("null-filler"),
        r"grep -l 'OPTIONS_GHC.* -O ' Bytecode*.hs | xargs -r sed -i 's/(SeeDouble \(x[0-9]*\)/(SeeDouble (negateDouble# \1)/'",
    ),
    plant(
        "bytecode misreads an unlifted pointer",
        "ghc-sid",
        Some("nested-sum"),
        r"sed -i 's/(SeeUnlifted \([a-zA-Z]\)/((\\read -> SeeUnlifted (\\it -> read it + 1)) \1/' Bytecode*.hs",
    ),
    plant(
        "bytecode inverts a Word8#",
        "ghc-trixie",
        None,
        r"sed -i 's/(SeeWord8 \(x[0-9]*\)/(SeeWord8 (notWord8# \1)/' Bytecode*.hs",
    ),
    plant(
        "a call_info word has a stray bit",
        "ghc-trixie",
        None,
        "sed -i 's/Sp + 48];/Sp + 48] | 64;/' Prim.cmm",
    ),
];

impl Folder {
    /// A folder whose `known` is a copy of the repository's corpus.
    pub fn with_known_bugs() -> Self {
        let folder = Self::new();
        folder.tool("cp", &["-r", repository().join("corpus").to_str().unwrap(), "known"]);
        folder
    }

    fn wrapper(&self, name: &str, text: &str) -> String {
        self.script(name, text);
        self.join(name).to_str().unwrap().to_owned()
    }

    /// A script that starts `lisp` and has it load `code` first.
    pub fn lisp_with(&self, lisp: &str, code: &str) -> String {
        fs::write(self.join("fault.lisp"), [LISP_PRELUDE, code].concat()).unwrap();
        let load = if lisp.ends_with("cmucl") { "-load" } else { "--load" };
        let source = self.join("fault.lisp");
        self.wrapper("broken-lisp", &format!("exec '{lisp}' \"$@\" {load} '{}'", source.display()))
    }

    /// A script that runs `command` in the folder of the sources, and then starts `ghc`. The command
    /// can call `PANIC MESSAGE`.
    pub fn ghc_with(&self, ghc: &str, command: &str) -> String {
        let panic =
            r#"printf "panic! (the 'impossible' happened)\nGHC version 9:\n%s\n" "$*"; exit 1"#;
        let text =
            format!("PANIC() {{ {panic}; }}\n{{ {command}; }} 2>/dev/null\nexec '{ghc}' \"$@\"");
        self.wrapper("broken-ghc", &text)
    }
}

/// The option that selects the compiler at this path.
pub fn option_for(runtime: &str) -> &'static str {
    if runtime.rsplit('/').next().unwrap().starts_with("ghc") { "--ghc" } else { "--lisp" }
}

impl Plant {
    /// Hunts with the repository's marks, up to a finding that the unbroken `compiler` gets right.
    /// Gives its file's text, if there is one in `seconds`.
    pub fn hunt(&self, compiler: &str, seed: u64, seconds: u32) -> Option<String> {
        let (folder, option) = (Folder::with_known_bugs(), option_for(compiler));
        let broken = match option {
            "--ghc" => folder.ghc_with(compiler, self.fault),
            _ => folder.lisp_with(compiler, self.fault),
        };
        let (seed, seconds) = (format!("--seed={seed}"), format!("--seconds={seconds}"));
        let mut seen = folder.case_files();
        let mut hunt =
            folder.command(&["hunt", "--corpus", "known", option, &broken, &seed, &seconds]);
        let mut hunt = hunt.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let is_the_plants = |file: &&PathBuf| {
            let file = file.to_str().unwrap();
            !file.contains("unminimised")
                && folder.callcheck(&["replay", file, option, compiler]).status == 0
        };
        let found = loop {
            let has_ended = hunt.try_wait().unwrap().is_some();
            let new =
                Vec::from_iter(folder.case_files().into_iter().filter(|it| !seen.contains(it)));
            let found = new.iter().find(is_the_plants).map(|it| fs::read_to_string(it).unwrap());
            if found.is_some() || has_ended {
                break found;
            }
            seen.extend(new);
            std::thread::sleep(Duration::from_millis(100));
        };
        Command::new("sh").args(["-c", &format!("kill {} 2>&-", hunt.id())]).status().unwrap();
        let status = hunt.wait().unwrap().code();
        found.filter(|_| status == Some(1))
    }
}
