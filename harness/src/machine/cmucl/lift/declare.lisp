;;; Prints what this Lisp's back end declares about its full call, as one marked line of JSON.
;;;
;;; Internal names are looked up at run time, so a Lisp that lacks one says so instead of failing to
;;; read this file. Registers are printed as their numbers in the instruction encoding.

(defpackage :callcheck (:use :common-lisp))
(in-package :callcheck)

;;; A broken compiler must not get to compile its own declaration. CMUCL interprets by default.
#+sbcl (when (or (find-package :sb-eval) (find-package :sb-interpreter))
         (setf (symbol-value 'sb-ext:*evaluator-mode*) :interpret))

(defun internal (name)
  (or (some (lambda (package) (find-symbol (string name) package))
            '#+cmu (:vm :c :kernel) #+sbcl (:sb-vm :sb-c :sb-kernel))
      (error "it has no ~a" name)))

(defun value (name)
  "Some are symbol macros, which SYMBOL-VALUE would miss."
  (eval (internal name)))

(defun optional (name)
  (ignore-errors (value name)))

(defun ask (name &rest arguments)
  (apply (internal name) arguments))

(defun register (location)
  "The number of the register that is a TN or has an offset. CMUCL's offsets count in twos."
  (flet ((offset (it) (if (integerp it) it (ask :tn-offset it))))
    (and location
         (floor (offset location) (offset (value #+cmu :ecx-tn #+sbcl :rcx-tn))))))

(defun wired-registers (vop)
  "The registers to which the temporaries of a VOP are wired. COMPUTE-TEMPORARIES-DESCRIPTION packs
each into an integer: from the lowest bit, whether it is wired, its storage class, and its offset."
  (loop with shift = (1+ (integer-length (1- (value :sc-number-limit))))
        for temporary across (ask :vop-info-temps (ask :template-or-lose (internal vop)))
        when (oddp temporary) collect (register (ash temporary (- shift)))))

(defun allocatable-registers ()
  "Those that the register allocator may use. CMUCL has a list of offsets, and SBCL a bit mask."
  (let ((offsets (ask :sc-locations (ask :sc-or-lose (internal :descriptor-reg)))))
    (mapcar #'register
            (if (listp offsets)
                offsets
                (loop for offset below (integer-length offsets)
                      when (logbitp offset offsets) collect offset)))))

(defun declared-fields ()
  #-(or (and cmu x86) (and sbcl x86-64))
  (error "it is for ~a, and only CMUCL for i386 and SBCL for x86_64 can be lifted" (machine-type))
  (list :word (value #+cmu :word-bytes #+sbcl :n-word-bytes)
        :nil (ask :get-lisp-obj-address nil)
        :fixnum-one (ask :get-lisp-obj-address 1)
        :function-tag (value #+cmu :function-pointer-type #+sbcl :fun-pointer-lowtag)
        :entry-slot (value #+cmu :closure-function-slot #+sbcl :closure-fun-slot)
        :captured-slot (value :closure-info-offset)
        :ocfp-slot (value :ocfp-save-offset)
        :return-slot (value :return-pc-save-offset)
        :cfp-depth (or (optional :sp->fp-offset) 0)
        :cfp (register (value :cfp-offset))
        :args (mapcar #'register (value #+cmu :register-arg-tns #+sbcl :*register-arg-tns*))
        :wired-by-call (wired-registers :multiple-call)
        :wired-by-tail-call (wired-registers :tail-call)
        :wired-by-return (wired-registers :return)
        :scratch (append (allocatable-registers)
                         (mapcar #'register
                                 (remove nil (mapcar #'optional '(:temp-reg-tn :global-temp-reg)))))
        :nil-registers (remove nil (list (register (optional :null-tn))))))

(let ((*print-pretty* nil))
  (handler-case
      (format t "~%callcheck:{~{\"~(~a~)\":~:[~d~;[~{~d~^,~}]~]~^,~}}~%"
              (loop for (name value) on (declared-fields) by #'cddr
                    append (list name (listp value) value)))
    (error (condition)
      (format t "~%callcheck:~a~%" (substitute #\Space #\Newline (princ-to-string condition)))))
  (finish-output))
