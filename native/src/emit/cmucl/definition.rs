//! What the compiler is asked to compile.

/// One function. Equal definitions compile to the same code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Definition {
    /// How it finds the mutator structure.
    pub mutator: Placement,
    /// Whether it is called past an external entry point, and so does not poll on entry.
    pub is_local: bool,
    /// Whether it takes a captured value from its closure.
    pub is_closure: bool,
    /// How many arguments it takes, or `None` for any number.
    pub parameters: Option<u8>,
    /// What it keeps in its stationary section.
    pub locals: Constants,
    /// What it keeps in its non-descriptor section.
    pub raw: Constants,
    /// Its body. The last leaves the function.
    pub ops: Vec<Op>,
}

/// Where the running task's mutator structure is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Placement {
    /// At a fixed address.
    #[default]
    Static,
    /// At the top of its stack.
    Computed,
}

/// Consecutive words of the constant pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Constants {
    /// The index of the first.
    pub first: u16,
    /// How many there are.
    pub count: u8,
}

/// One step of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Makes a call.
    Call(Call),
    /// Reserves this many words in the dynamic section.
    Grow(u8),
    /// Starts a loop that runs this many times.
    Loop(u8),
    /// Ends the innermost loop, and the scope of all that it bound.
    EndLoop,
    /// Returns these values.
    Return(Constants),
    /// Returns the values that [`Continuation::Hold`] received.
    ReturnHeld,
}

/// A call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// The number of the function to call.
    pub callee: u8,
    /// How to reach it.
    pub via: Via,
    /// What to pass.
    pub arguments: Arguments,
    /// What to do with its values.
    pub then: Continuation,
}

/// The object through which a call goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Via {
    /// The plain function.
    Function,
    /// Its closure.
    Closure,
    /// The fdefn of the plain function.
    Fdefn,
    /// The fdefn of its closure.
    ClosureFdefn,
    /// None.
    Direct,
}

/// The arguments of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arguments {
    /// These constants.
    Constants(Constants),
    /// The values of the call before, which ended in [`Continuation::Spread`].
    Spread,
}

/// What becomes of a call's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Continuation {
    /// They are bound to this many new variables.
    Bind(u8),
    /// They are the arguments of the next call.
    Spread,
    /// They stay in the dynamic section until [`Op::ReturnHeld`].
    Hold,
    /// They go to this function's caller.
    Tail,
}
