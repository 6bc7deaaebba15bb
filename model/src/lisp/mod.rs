//! lisp
