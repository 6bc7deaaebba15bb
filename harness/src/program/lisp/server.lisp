;;; Reads requests from standard input, and answers each on one line that starts with
;;; "=callcheck ". server.rs has the protocol.

(defvar *case-package* (make-package "CASE" :use nil))
(defvar *compiled* (make-hash-table :test #'equal))
(defvar *replies* *standard-output* "Standard output is silenced while the compiler runs.")

(defun reply (word &rest fields)
  (let ((stream *replies*))
    (write-string (with-output-to-string (line)
                    (write-string "=callcheck " line)
                    (write-string word line)
                    (dolist (field fields)
                      (write-char #\Tab line)
                      (write-string (substitute-if #\Space (complement #'graphic-char-p) field) line)))
                  stream)
    (terpri stream)
    (finish-output stream)))

(defun compiler-function-p (name)
  (and (symbolp name)
       (symbol-package name)
       (member (package-name (symbol-package name))
               '("C" "X86" "NEW-ASSEM" "SB-C" "SB-VM" "SB-REGALLOC" "SB-ASSEM")
               :test #'string=)
       (not (search "ERROR" (symbol-name name)))))

(defun innermost-compiler-function ()
  (loop repeat 40
        for frame = (#+cmu di:top-frame #+sbcl sb-di:top-frame)
          then (#+cmu di:frame-down #+sbcl sb-di:frame-down frame)
        while frame
        do (let ((name #+cmu (di:debug-function-name (di:frame-debug-function frame))
                       #+sbcl (sb-di:debug-fun-name (sb-di:frame-debug-fun frame))))
             (when (compiler-function-p name) (return name)))))

(defun refuse-to-compile (condition)
  "Where a runaway recursion ends is chance, so running out of room has no function as its place."
  (let ((*print-level* 3) (*print-length* 4) (*package* (find-package "CL-USER")))
    (reply "compiler-error"
           (prin1-to-string (or (and (typep condition 'error) (innermost-compiler-function))
                                (type-of condition)))
           (or (ignore-errors (princ-to-string condition)) "")))
  (throw 'answered nil))

(defun compile-quietly (lambda)
  (let ((*error-output* (make-broadcast-stream))
        (*standard-output* (make-broadcast-stream)))
    (handler-bind (((or warning #+sbcl sb-ext:compiler-note) #'muffle-warning))
      (values (compile nil lambda)))))

(defun compile-once (lambda)
  "Cases that run under signals share their functions."
  (let ((key (show lambda)))
    (or (gethash key *compiled*)
        (setf (gethash key *compiled*) (compile-quietly lambda)))))

(defun prepare (part compile)
  "The object for the outer lambda or one of its arguments."
  (cond ((atom part) part)
        ((eq (first part) 'quote) (second part))
        ((eq (first part) 'function) (fdefinition (second part)))
        (t (funcall compile part))))

(defun observe-call (signals call)
  (if (plusp signals)
      (apply #'observe-under-signals signals call)
      (apply #'observe-on-soiled-stack call)))

(defun run (signals &rest parts)
  (let* ((compile (if (plusp signals) #'compile-once #'compile-quietly))
         (call (handler-bind ((serious-condition #'refuse-to-compile))
                 (mapcar (lambda (part) (prepare part compile)) parts)))
         (observed (handler-case (observe-call signals call)
                     (serious-condition (condition)
                       (reply "error" (symbol-name (type-of condition)))
                       (throw 'answered nil)))))
    (handler-case (reply "outcome" (show (first observed)) (show (second observed)))
      (serious-condition () (reply "unprintable")))))

(defvar *operations* (list :run #'run) "The function for each kind of request.")

(defun serve (vocabulary)
  "A case is read into a package that has only VOCABULARY, so it can name nothing else."
  (import (mapcar (lambda (name) (intern name "CALLCHECK")) vocabulary) *case-package*)
  #+cmu (setf ext:*gc-verbose* nil ext:*compile-progress* nil)
  #+cmu (proclaim '(optimize (ext:inhibit-warnings 3)))
  #+sbcl (proclaim '(optimize (sb-ext:inhibit-warnings 3)))
  (let ((*print-pretty* nil) (*compile-print* nil) (*compile-verbose* nil) (*read-eval* nil))
    (terpri)
    (reply "ready")
    (loop for request = (let ((*package* *case-package*)) (read *standard-input* nil))
          while request
          do (catch 'answered (apply (getf *operations* (first request)) (rest request))))))
