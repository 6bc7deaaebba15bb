(defvar *expected*)

(defun expect (text)
  (format t "~%expected: ~a, a list of the values and a list of the notes~%" text)
  (finish-output)
  (setf *expected* text))

(defun report (observation)
  (let* ((observed (string-downcase (show observation)))
         (status (if (string= observed *expected*) 0 1)))
    (format t "~%observed: ~a~%The Lisp is ~[right~;wrong~].~%" observed status)
    (finish-output)
    #+cmu (unix:unix-exit status)
    #+sbcl (sb-ext:exit :code status :abort t)))
