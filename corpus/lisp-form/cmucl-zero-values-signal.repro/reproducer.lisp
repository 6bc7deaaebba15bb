;;; Found on cmucl-21d. The case is at the end; exit status 0 means that the Lisp is right.
;;; Run: cmucl -noinit -quiet -batch -load reproducer.lisp

(defpackage :reproducer (:use :common-lisp))
(in-package :reproducer)

(defvar *a* nil)
(defvar *b* nil)
(defvar *notes* nil)
(declaim (notinline id spread note))
(defun id (x) x)
(defun spread (&rest arguments) (values-list arguments))
(defun note (x) (push x *notes*) x)

(defun observe (function arguments)
  "A list of the call's values and a list of what it notes."
  (let ((*a* nil) (*b* nil) (*notes* nil))
    (list (multiple-value-list (apply function arguments)) (reverse *notes*))))

(defun observe-on-soiled-stack (function &rest arguments)
  "First leaves :STALE in the dead stack, so that a slot which is never set cannot pass for NIL."
  (apply #'spread (make-list 400 :initial-element :stale))
  (observe function arguments))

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

(declaim (fixnum *signals*))
(defvar *signals* 0)

(defun on-alarm (signal info context)
  (declare (ignore signal info context))
  (when (= (incf *signals*) 16)
    #+cmu (ext:gc) #+sbcl (sb-ext:gc)))

(defun set-alarm (microseconds)
  #+cmu (unix:unix-setitimer :real 0 0 0 microseconds)
  #+sbcl (sb-unix:unix-setitimer :real 0 0 0 microseconds))

(defun same-p (a b)
  (or (eql a b)
      (if (consp a)
          (and (consp b) (same-p (car a) (car b)) (same-p (cdr a) (cdr b)))
          (and (functionp a) (functionp b)))))

(defun observe-until-signal (function arguments usual)
  "Repeats the call until a signal has come. Returns an observation that is not USUAL, if any."
  (let ((before *signals*))
    (set-alarm 15)
    (loop (let ((observed (observe function arguments)))
            (cond ((not (same-p usual observed)) (return observed))
                  ((/= *signals* before) (return nil)))))))

(defun observe-under-signals (signals function &rest arguments)
  "Interrupts the call SIGNALS times, or less often if it is slow, and once collects garbage.
Returns any changed observation."
  #+cmu (sys:enable-interrupt unix:sigalrm #'on-alarm)
  #+sbcl (sb-sys:enable-interrupt sb-unix:sigalrm #'on-alarm)
  (setf *signals* 0)
  (let ((usual (apply #'observe-on-soiled-stack function arguments))
        (padding (make-list 16))
        (stop (+ (get-internal-run-time) (ceiling (* signals internal-time-units-per-second) 2000))))
    (dotimes (round signals usual)
      (when (and (= (mod round 32) 31) (> (get-internal-run-time) stop))
        (return usual))
      ;; Values that wait on the stack move it, and where a signal's frame falls depends on that.
      (let ((changed (multiple-value-call #'last-argument
                       (values-list (nthcdr (mod round 16) padding))
                       (observe-until-signal function arguments usual))))
        (when changed (return changed))))))

(defun last-argument (&rest arguments) (car (last arguments)))

(defvar *expected*)

(defun leave (status)
  (finish-output)
  #+cmu (unix:unix-exit status)
  #+sbcl (sb-ext:exit :code status :abort t))

(defun expect (text)
  (format t "~%expected: ~a, a list of the values and a list of the notes~%" text)
  (finish-output)
  (setf *expected* text
        *debugger-hook* (lambda (condition hook)
                          (declare (ignore hook))
                          (format t "~%observed: ~a~%" condition)
                          (leave 1))))

(defun report (observation)
  (let* ((observed (string-downcase (show observation)))
         (status (if (string= observed *expected*) 0 1)))
    (format t "~%observed: ~a~%The Lisp is ~[right~;wrong~].~%" observed status)
    (leave status)))

#+cmu (mapc #'compile '(id spread note observe observe-on-soiled-stack show on-alarm set-alarm same-p observe-until-signal observe-under-signals last-argument leave expect report))

(expect "((nil) nil)")

(report
 (observe-under-signals 20000
  (compile nil '(lambda (a)
                  (declare
                    (optimize (speed 1) (safety 1) (debug 1) (space 1) (compilation-speed 1)))
                  (multiple-value-bind (b c d e f g h i) (funcall a) (id c))))
  #'values))
