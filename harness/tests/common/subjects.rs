//! Builds subjects from assembly with the C compiler, which Rust needs as its linker anyway.

use std::process::Command;

use super::Folder;

pub const UNLIKE_GHC: &str = include_str!("../subjects/unlike_ghc.S");

/// `stg_ret_n`, with `extra` just before its jump.
pub fn returning(extra: &str) -> String {
    format!("stg_ret_n_info: mov rbx, [rbp + 8]; add rbp, 16\n{extra}\njmp [rbp]\n")
}

/// `stg_ctoi_R1n`, with `extra` just before its jump.
pub fn receiving(extra: &str) -> String {
    format!(
        "stg_ctoi_R1n_info: sub rbp, 16; mov [rbp + 8], rbx; lea rax, [rip + stg_ret_n_info]\n\
         mov [rbp], rax\n{extra}\njmp stg_yield_to_interpreter\n"
    )
}

/// The frames of `unlike_ghc.S`, with a hook defined.
pub fn unlike_ghc_with(hook: &str, instructions: &str) -> String {
    format!("#define {hook} {instructions}\n{UNLIKE_GHC}")
}

impl Folder {
    pub fn tool(&self, program: &str, arguments: &[&str]) {
        let output =
            Command::new(program).args(arguments).current_dir(self.join("")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// Makes the shell script `name`. Another process writes the executable, since a descriptor
    /// that a forked thread of this one still held would make it busy.
    pub fn script(&self, name: &str, text: &str) {
        std::fs::write(self.join("script"), format!("#!/bin/sh\n{text}\n")).unwrap();
        self.tool("install", &["script", name]);
    }

    /// Makes the object `name` from Intel syntax.
    pub fn assemble(&self, name: &str, source: &str) {
        std::fs::write(self.join("subject.S"), format!(".intel_syntax noprefix\n{source}\n"))
            .unwrap();
        self.tool("cc", &["-c", "subject.S", "-o", name]);
    }

    /// A folder with `source` as `subject.o`.
    pub fn with_subject(source: &str) -> Self {
        let folder = Self::new();
        folder.assemble("subject.o", source);
        folder
    }

    /// Runs a command on `subject.o`, for JSON.
    pub fn on_subject(&self, arguments: &[&str]) -> super::Run {
        self.callcheck(&[arguments, &["--object", "subject.o", "--json"]].concat())
    }
}
