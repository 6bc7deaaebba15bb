//! Lays out a shared library as the dynamic linker would, binding every symbol at once.

use object::read::elf::{ProgramHeader, SectionHeader};
use object::{
    LittleEndian, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget,
    SymbolKind, elf,
};

use super::{Elf, LARGEST_IMAGE, LoadError, damaged, is_thread_local};
use crate::host::memory::PAGE;
use crate::host::program::{Field, Fixup, Program, Target};

pub(super) fn link(library: &Elf) -> Result<Program, LoadError> {
    let mut program = Program { writable_from: usize::MAX, ..Program::default() };
    copy_segments(library, &mut program)?;
    for symbol in library.dynamic_symbols().chain(library.symbols()) {
        if symbol.section_index().is_some()
            && !matches!(symbol.kind(), SymbolKind::Section | SymbolKind::Tls)
        {
            program.defined.entry(symbol.name()?.to_owned()).or_insert(symbol.address() as usize);
        }
    }
    relocate(library, &mut program)?;
    Ok(program)
}

fn copy_segments(library: &Elf, program: &mut Program) -> Result<(), LoadError> {
    for segment in
        library.elf_program_headers().iter().filter(|it| it.p_type(LittleEndian) == elf::PT_LOAD)
    {
        let data = segment
            .data(LittleEndian, library.data())
            .map_err(|()| damaged("a segment is cut short"))?;
        let (start, size) =
            (segment.p_vaddr(LittleEndian), segment.p_memsz(LittleEndian).max(data.len() as u64));
        let end = start
            .checked_add(size)
            .filter(|&end| end <= LARGEST_IMAGE)
            .ok_or(LoadError::TooLarge)?;
        let start = start as usize;
        program.bytes.resize(program.bytes.len().max(end as usize), 0);
        program.bytes[start..start + data.len()].copy_from_slice(data);
        if segment.p_flags(LittleEndian).contains(elf::PF_W) {
            program.writable_from = program.writable_from.min(start / PAGE * PAGE);
        }
    }
    Ok(())
}

fn relocate(library: &Elf, program: &mut Program) -> Result<(), LoadError> {
    let word_at = |program: &Program, at: u64| {
        let word = program.bytes.get(at as usize..).and_then(|rest| rest.first_chunk());
        word.map(|&bytes| i64::from_le_bytes(bytes))
            .ok_or_else(|| damaged("a relocation lies outside the library"))
    };
    let fixup =
        |at, target, addend| Fixup { at: at as usize, field: Field::Absolute64, target, addend };
    let symbols = library.dynamic_symbol_table();
    for (at, relocation) in library.dynamic_relocations().into_iter().flatten() {
        let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
        match r_type {
            elf::R_X86_64_RELATIVE
            | elf::R_X86_64_64
            | elf::R_X86_64_GLOB_DAT
            | elf::R_X86_64_JUMP_SLOT => {}
            kind if kind == elf::R_X86_64_NONE || is_thread_local(kind) => continue,
            kind => {
                return Err(LoadError::UnknownRelocation {
                    kind: kind.0,
                    place: "the dynamic relocations".into(),
                });
            }
        }
        let target = match (relocation.target(), &symbols) {
            (RelocationTarget::Symbol(index), Some(symbols)) => {
                let symbol = symbols.symbol_by_index(index)?;
                if symbol.is_undefined() {
                    undefined(program, symbol.name()?)
                } else {
                    Target::Offset(symbol.address().min(LARGEST_IMAGE) as usize)
                }
            }
            _ => Target::Offset(0),
        };
        word_at(program, at)?;
        program.fixups.push(fixup(at, target, relocation.addend()));
    }
    for section in library.elf_section_table().iter() {
        for at in section.relr(LittleEndian, library.data())?.into_iter().flatten() {
            program.fixups.push(fixup(at, Target::Offset(0), word_at(program, at)?));
        }
    }
    Ok(())
}

fn undefined(program: &mut Program, name: &str) -> Target {
    Target::Undefined(program.undefined.iter().position(|known| known == name).unwrap_or_else(
        || {
            program.undefined.push(name.to_owned());
            program.undefined.len() - 1
        },
    ))
}
