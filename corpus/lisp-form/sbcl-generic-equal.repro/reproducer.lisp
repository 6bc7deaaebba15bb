;;; Found on sbcl-2.2.9. The case is at the end; exit status 0 means that the Lisp is right.
;;; Run: sbcl --script reproducer.lisp

(defpackage :reproducer (:use :common-lisp))
(in-package :reproducer)

(defvar *a* nil)
(defvar *b* nil)
(defvar *notes* nil)
(declaim (notinline id spread note))
(defun id (x) x)
(defun spread (&rest arguments) (values-list arguments))
(defun note (x) (push x *notes*) x)

;; SBCL has functions that are named by keywords, and a case can write any keyword.
(do-external-symbols (keyword :keyword) (when (fboundp keyword) (fmakunbound keyword)))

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

#+cmu (mapc #'compile '(id spread note observe observe-on-soiled-stack show leave expect report))

(expect "((nil) nil)")

;; The case is read in a package with only these names, so it can reach nothing else.
(defpackage :case (:use) (:import-from :reproducer :compilation-speed :debug :declare :id :if :lambda :multiple-value-bind :multiple-value-prog1 :optimize :safety :space :speed :spread :values))
(in-package :case)

(reproducer::report
 (reproducer::observe-on-soiled-stack
  (cl:compile cl:nil '(lambda ()
                        (declare
                          (optimize (speed 1)
                            (safety 1)
                            (debug 1)
                            (space 1)
                            (compilation-speed 1)))
                        ((lambda (a))
                         (multiple-value-bind (b c)
                           (multiple-value-prog1 (if (spread) (values 0 -9223372036854775808)))
                           (id c)))))))
