;;; Reads requests from standard input, and answers each on one marked line. session.rs has the
;;; protocol.

(defvar *case-package* (make-package "CASE" :use nil))
(defvar *compiled* (make-hash-table :test #'equal))

(defun reply (word &rest fields)
  (let ((stream *standard-output*))
    (write-string (with-output-to-string (line)
                    (write-string "=callcheck " line)
                    (write-string word line)
                    (dolist (field fields)
                      (write-char #\Tab line)
                      (write-string (substitute-if #\Space (complement #'graphic-char-p) field) line)))
                  stream)
    (terpri stream)
    (finish-output stream)))

(defun show (object)
  "The text of a result. It may hold wild pointers or cycles, so the printer never sees it."
  (let ((budget 20000))
    (with-output-to-string (text)
      (labels ((show-atom (x)
                 (cond ((null x) (write-string "nil" text))
                       ((and (integerp x) (<= (integer-length x) 128)) (format text "~d" x))
                       ((functionp x) (write-string ":a-function" text))
                       ((and (symbolp x) (symbol-package x))
                        (when (keywordp x) (write-char #\: text))
                        (write-string (symbol-name x) text))
                       (t (write-string "#<stray object>" text))))
               (show (x depth)
                 (cond ((or (minusp (decf budget)) (> depth 200)) (write-string "..." text))
                       ((atom x) (show-atom x))
                       (t (write-char #\( text)
                          (loop (show (pop x) (1+ depth))
                                (when (or (atom x) (minusp budget)) (return))
                                (write-char #\Space text))
                          (when x
                            (write-string " . " text)
                            (show x (1+ depth)))
                          (write-char #\) text)))))
        (show object 0)))))

(defun callers ()
  "The names of the innermost functions on the stack."
  (loop repeat 40
        for frame = (#+cmu di:top-frame #+sbcl sb-di:top-frame)
          then (#+cmu di:frame-down #+sbcl sb-di:frame-down frame)
        while frame
        collect #+cmu (di:debug-function-name (di:frame-debug-function frame))
                #+sbcl (sb-di:debug-fun-name (sb-di:frame-debug-fun frame))))

(defun compiler-function-p (name)
  (and (symbolp name)
       (member (package-name (symbol-package name)) '("C" "X86" "SB-C" "SB-VM" "SB-REGALLOC")
               :test #'string=)
       (not (search "ERROR" (symbol-name name)))))

(defun refuse-to-compile (condition)
  (let ((*print-level* 2) (*print-length* 4) (*package* (find-package "CL-USER")))
    (reply "compiler-error"
           (or (ignore-errors (princ-to-string condition)) (prin1-to-string (type-of condition)))
           (format nil "~{~s~^ ~}" (remove-if-not #'compiler-function-p (callers)))))
  (throw 'answered nil))

(defun compile-quietly (lambda)
  (let ((*error-output* (make-broadcast-stream))
        (output *standard-output*)
        (*standard-output* (make-broadcast-stream)))
    (handler-bind (((or warning #+sbcl sb-ext:compiler-note) #'muffle-warning)
                   (serious-condition (lambda (condition)
                                        (let ((*standard-output* output))
                                          (refuse-to-compile condition)))))
      (values (compile nil lambda)))))

(defun prepare (part keep)
  "The object for the outer lambda or one of its arguments. To KEEP a function is to reuse it."
  (cond ((atom part) part)
        ((eq (first part) 'quote) (second part))
        ((eq (first part) 'function) (fdefinition (second part)))
        ((not keep) (compile-quietly part))
        (t (let ((key (show part)))
             (or (gethash key *compiled*)
                 (setf (gethash key *compiled*) (compile-quietly part)))))))

(defun answer (&key parts signals stages)
  (destructuring-bind (function &rest arguments)
      (mapcar (lambda (part) (prepare part signals)) parts)
    (when stages (reply "compiled"))
    (let ((observed (handler-case (if signals
                                      (observe-under-signals function arguments signals)
                                      (progn (soil-stack) (observe function arguments)))
                      (serious-condition (condition)
                        (reply "error" (symbol-name (type-of condition)))
                        (throw 'answered nil)))))
      (when stages (reply "returned"))
      (handler-case (reply "outcome" (show (first observed)) (show (second observed)))
        (serious-condition () (reply "unprintable"))))))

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
          do (catch 'answered (apply #'answer request)))))
