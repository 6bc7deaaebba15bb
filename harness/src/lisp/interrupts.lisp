(declaim (fixnum *signals*))
(defvar *signals* 0)
(defvar *collect-at* nil)

(defun on-alarm (signal info context)
  (declare (ignore signal info context))
  (when (eql (incf *signals*) *collect-at*)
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
  "Interrupts the call SIGNALS times, once to collect garbage. Returns any changed observation."
  #+cmu (sys:enable-interrupt unix:sigalrm #'on-alarm)
  #+sbcl (sb-sys:enable-interrupt sb-unix:sigalrm #'on-alarm)
  (setf *signals* 0 *collect-at* signals)
  (let ((usual (apply #'observe-on-soiled-stack function arguments))
        (padding (make-list 16)))
    (dotimes (round signals usual)
      ;; Values that wait on the stack move it, and where a signal's frame falls depends on that.
      (let ((changed (multiple-value-call #'last-argument
                       (values-list (nthcdr (mod round 16) padding))
                       (observe-until-signal function arguments usual))))
        (when changed (return changed))))))

(defun last-argument (&rest arguments) (car (last arguments)))
