;;; Applies switches to the compiler. "sb-c::f" makes the compiler's function F return NIL without
;;; running. "notinline f" declares the standard function F notinline.
;;;
;;; A compiler with a function missing can do anything, so each trial has a forked process to
;;; itself. Trials that share one miss cures, since a failed compilation spoils the next.

(defvar *switched-off* nil "The function that returns NIL.")
(defvar *called* nil "While tracing, a table of the functions that have run.")
(defvar *depth* 0 "While tracing, how many wrapped functions are running.")
(defvar *functions* (make-hash-table :test #'equal) "The compiler's functions, by switch.")
(defvar *wrapped* (make-hash-table))
(declaim (fixnum *depth*))

(defun switch-name (symbol)
  (string-downcase (format nil "~a::~a" (package-name (symbol-package symbol)) (symbol-name symbol))))

(let ((package (find-package #+cmu "C" #+sbcl "SB-C")))
  (do-symbols (symbol package)
    (when (and (eq (symbol-package symbol) package)
               (fboundp symbol)
               (not (macro-function symbol))
               (not (special-operator-p symbol))
               (not (typep (fdefinition symbol) 'generic-function)))
      (setf (gethash (switch-name symbol) *functions*) symbol))))

(defun call-traced (symbol function arguments)
  (unless (gethash symbol *called*)
    (setf (gethash symbol *called*) t)
    (let ((*called* nil))
      (reply (format nil "~d" *depth*) (switch-name symbol))))
  (let ((*depth* (1+ *depth*)))
    (apply function arguments)))

(defun wrap (symbol)
  (unless (shiftf (gethash symbol *wrapped*) t)
    (macrolet ((call ()
                 '(cond ((eq symbol *switched-off*) nil)
                        (*called* (call-traced symbol function arguments))
                        (t (apply function arguments)))))
      #+sbcl (sb-int:encapsulate symbol 'wrap (lambda (function &rest arguments) (call)))
      ;; CMUCL's own encapsulation goes through EVAL, and so through the compiler.
      #+cmu (let* ((definition (lisp::fdefinition-object symbol nil))
                   (function (kernel:fdefn-function definition)))
              (setf (kernel:fdefn-function definition) (lambda (&rest arguments) (call)))))))

(defun standard-functions (tree)
  (cond ((consp tree) (union (standard-functions (car tree)) (standard-functions (cdr tree))))
        ((and (symbolp tree)
              (eq (symbol-package tree) (symbol-package 'car))
              (fboundp tree)
              (not (macro-function tree))
              (not (special-operator-p tree)))
         (list tree))))

(defun notinline-name (symbol)
  (format nil "notinline ~(~a~)" (symbol-name symbol)))

(defmacro c-call (name &rest integers)
  `(#+cmu alien:alien-funcall #+sbcl sb-alien:alien-funcall
    (#+cmu alien:extern-alien #+sbcl sb-alien:extern-alien ,name
     (function ,@(make-list (1+ (length integers)) :initial-element #+cmu 'c-call:long #+sbcl 'sb-alien:long)))
    ,@integers))

(defun end-child (&rest reasons)
  (declare (ignore reasons))
  (c-call "_exit" 0))

(defun asleep-p (process)
  (with-open-file (file (format nil "/proc/~d/stat" process))
    (search ") S " (read-line file))))

(defun in-fork (milliseconds body)
  "Calls BODY in a child, which ends at an error, after MILLISECONDS of CPU time, or when it blocks."
  (multiple-value-bind (from-child to-parent) (#+cmu unix:unix-pipe #+sbcl sb-unix:unix-pipe)
    ;; The result is a C int, and the rest of its word is undefined.
    (let ((child (logand (c-call "fork") #xffffffff))
          (virtual-alarm 26)
          (kill 9))
      (when (= child #xffffffff) (error "cannot fork"))
      (when (zerop child)
        ;; A debugger must neither read the parent's requests nor fill its output.
        (setf *debugger-hook* #'end-child)
        (c-call "close" 0)
        (c-call "close" 2)
        (c-call "signal" virtual-alarm 0)
        (multiple-value-bind (seconds rest) (floor milliseconds 1000)
          (#+cmu unix:unix-setitimer #+sbcl sb-unix:unix-setitimer :virtual 0 0 seconds (* 1000 rest)))
        (unwind-protect (handler-bind ((serious-condition #'end-child)) (funcall body))
          (end-child)))
      (c-call "close" to-parent)
      (loop with naps = 0
            until (or (#+cmu sys:wait-until-fd-usable #+sbcl sb-sys:wait-until-fd-usable
                       from-child :input 0.02)
                      (> (setf naps (if (asleep-p child) (1+ naps) 0)) 3)))
      (c-call "kill" child kill)
      (c-call "waitpid" child 0 0)
      (c-call "close" from-child)
      (reply "done"))))

(defun compile-parts (parts)
  (mapcar (lambda (part) (prepare part #'compile-quietly)) parts))

(defun trace-switches (milliseconds signals &rest parts)
  "Replies with each switch that bears on the case, after the depth at which it first does."
  (declare (ignore signals))
  (loop for symbol being the hash-values of *functions* do (wrap symbol))
  (dolist (symbol (standard-functions parts))
    (reply "0" (notinline-name symbol)))
  (in-fork (* 10 milliseconds)
           (lambda () (let ((*called* (make-hash-table))) (compile-parts parts)))))

(defun try-switch (switch expected milliseconds signals &rest parts)
  "Replies with passed if the case gives EXPECTED under SWITCH."
  (let ((function (gethash switch *functions*))
        (standard (find switch (standard-functions parts) :key #'notinline-name :test #'string=)))
    (when function (wrap function))
    (in-fork milliseconds
             (lambda ()
               (when standard
                 (#+cmu ext:without-package-locks #+sbcl sb-ext:without-package-locks
                  (proclaim `(notinline ,standard))))
               (let ((call (let ((*switched-off* function)) (compile-parts parts))))
                 (when (string-equal expected (show (observe-call signals call)))
                   (reply "passed")))))))

(setf (getf *operations* :trace) #'trace-switches
      (getf *operations* :try) #'try-switch)

;; A child has only the thread that forked it, and its collector would wait for any other.
#+sbcl
(let ((stop (find-symbol "FINALIZER-THREAD-STOP" "SB-IMPL")))
  (when (and stop (fboundp stop)) (funcall stop)))
