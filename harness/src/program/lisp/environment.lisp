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
