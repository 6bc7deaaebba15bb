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
