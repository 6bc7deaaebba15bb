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
