;;; Compiles functions for callcheck and prints their machine code. Each answer is one marked line.

(defpackage :callcheck (:use :common-lisp))
(in-package :callcheck)

#+cmu (setf ext:*gc-verbose* nil ext:*bytes-consed-between-gcs* 64000000)

(defmacro answer (&body fields)
  `(progn (format t "~%callcheck:") ,@fields (terpri) (finish-output) (values)))

(defmacro address-of (object)
  `(#+cmu kernel:get-lisp-obj-address #+sbcl sb-kernel:get-lisp-obj-address ,object))

(defmacro callee (address)
  "The function object in the word at ADDRESS, of which the compiler can know nothing."
  `(the function #+cmu (kernel:make-lisp-obj (sys:sap-ref-32 (sys:int-sap ,address) 0))
                 #+sbcl (sb-sys:sap-ref-lispobj (sb-sys:int-sap ,address) 0)))

(defmacro plain-lambda (parameters &body body)
  "A function with no checks and no debugging aids, which would call into the runtime."
  `(lambda ,parameters
     (declare (optimize (speed 1) (safety 0) (debug 0)))
     ,@body))

(defmacro rest-lambda (&body body)
  "A function of any arguments, which stay on the stack and are the values of (REST-VALUES)."
  (macroexpand-1
   `(plain-lambda #+cmu (c:&more context count) #+sbcl (&rest rest)
      (macrolet ((rest-values ()
                   '#+cmu (c:%more-arg-values context 0 count) #+sbcl (values-list rest)))
        ,@body))))

(defun print-bytes (address count)
  (let ((sap (#+cmu sys:int-sap #+sbcl sb-sys:int-sap address))
        (text (make-string (* 2 count))))
    (dotimes (index count)
      (let ((byte (#+cmu sys:sap-ref-8 #+sbcl sb-sys:sap-ref-8 sap index)))
        (setf (char text (* 2 index)) (digit-char (ash byte -4) 16)
              (char text (1+ (* 2 index))) (digit-char (logand byte 15) 16))))
    (format t " ~a" text)))
#+cmu (compile 'print-bytes)

(defun peek (address count)
  (answer (print-bytes address count)))

(defun print-code (function)
  "The entry of a plain function, then the address and the bytes of all the code around it."
  #+cmu
  (sys:without-gcing
    (let* ((code (kernel:function-code-header function))
           (start (sys:sap-int (kernel:code-instructions code)))
           (object (- (address-of function) vm:function-pointer-type)))
      (format t " ~x ~x" (+ object (* vm:function-code-offset vm:word-bytes)) start)
      (print-bytes start (* vm:word-bytes (kernel:code-header-ref code vm:code-code-size-slot)))))
  #+sbcl
  (sb-sys:without-gcing
    (let* ((code (sb-kernel:fun-code-header function))
           (start (sb-sys:sap-int (sb-kernel:code-instructions code))))
      (format t " ~x ~x" (sb-sys:sap-int (sb-vm:simple-fun-entry-sap function)) start)
      (print-bytes start (sb-kernel:%code-text-size code)))))

(defun lift (form is-closure)
  "Compiles FORM. For a closure, it makes one from the value to capture."
  (let ((made (let ((*error-output* (make-broadcast-stream))
                    (*standard-output* (make-broadcast-stream)))
                (compile nil (macroexpand-1 form)))))
    (answer
      (print-code (if is-closure
                      (#+cmu kernel:%closure-function #+sbcl sb-kernel:%closure-fun (funcall made 0))
                      made)))))
#+cmu (mapc #'compile '(print-code lift))
