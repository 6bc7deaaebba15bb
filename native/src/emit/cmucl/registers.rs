//! The registers that the sequences use, by role.

/// A general register, by its number in the instruction encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(pub u8);

/// The stack pointer, which is the CPU's own in every variant.
pub(super) const CSP: Reg = Reg(4);

impl Reg {
    /// Its place in an array of all the registers.
    #[inline]
    pub(super) fn index(self) -> usize {
        self.0.into()
    }

    /// The set of `registers`, which has a bit for each.
    pub(super) fn set(registers: &[Self]) -> u16 {
        registers.iter().fold(0, |set, register| set | 1 << register.0)
    }
}

/// The register for each role, under the name that the notes give the role.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Roles {
    /// The object that is called. Between calls it is scratch.
    pub lexenv: Reg,
    /// The number of arguments or values, as a fixnum.
    pub nargs: Reg,
    /// The base of the returned values. The notes give no register to the frame that a caller is
    /// building, and it is kept here too: returned values are then already the frame of a call
    /// that passes them on.
    pub vals: Reg,
    /// The frame pointer.
    pub cfp: Reg,
    /// The first arguments or values, in order.
    pub args: Vec<Reg>,
    /// The registers in which the runtime of a real Lisp keeps its own state.
    pub reserved: Vec<Reg>,
    /// The one of those that holds NIL, if any does.
    pub nil: Option<Reg>,
}

impl Default for Roles {
    /// The registers of the notes.
    fn default() -> Self {
        let [ax, cx, dx, bx, _sp, bp, si, di] = std::array::from_fn(|number| Reg(number as u8));
        let (args, reserved) = (vec![dx, di, si], Vec::new());
        Self { lexenv: ax, nargs: cx, vals: bx, cfp: bp, args, reserved, nil: None }
    }
}

impl Roles {
    /// The index of the first argument or value that is passed on the stack, and of its slot.
    pub fn first_on_stack(&self) -> u8 {
        self.args.len() as u8
    }

    /// The registers that carry the first of `count` arguments or values.
    pub(super) fn first_args(&self, count: u8) -> &[Reg] {
        &self.args[..self.args.len().min(count.into())]
    }

    /// Every register that has a role, once for each role.
    pub(super) fn all(&self) -> Vec<Reg> {
        [&[self.lexenv, self.nargs, self.vals, self.cfp, CSP], &self.args[..], &self.reserved]
            .concat()
    }
}
