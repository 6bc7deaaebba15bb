//! Lays out a shared library as the dynamic linker would, binding every symbol at once.

use object::read::elf::{ProgramHeader, SectionHeader};
use object::{
    LittleEndian, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget,
    SymbolKind, elf,
};

use super::file::{Elf, LARGEST_IMAGE, LoadError, damaged, is_ifunc, is_thread_local};
use crate::host::binary::{Binary, Field, Fixup, Target};
use crate::host::memory::PAGE;

pub(super) fn link(library: &Elf) -> Result<Binary, LoadError> {
    let mut binary = Binary { writable_from: usize::MAX, ..Binary::default() };
    copy_segments(library, &mut binary)?;
    for symbol in library.dynamic_symbols().chain(library.symbols()) {
        if symbol.section_index().is_some()
            && !is_ifunc(&symbol)
            && !matches!(symbol.kind(), SymbolKind::Section | SymbolKind::Tls)
        {
            binary.defined.entry(symbol.name()?.to_owned()).or_insert(symbol.address() as usize);
        }
    }
    relocate(library, &mut binary)?;
    Ok(binary)
}

fn copy_segments(library: &Elf, binary: &mut Binary) -> Result<(), LoadError> {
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
        binary.bytes.resize(binary.bytes.len().max(end as usize), 0);
        binary.bytes[start..start + data.len()].copy_from_slice(data);
        if segment.p_flags(LittleEndian).contains(elf::PF_W) {
            binary.writable_from = binary.writable_from.min(start / PAGE * PAGE);
        }
    }
    Ok(())
}

fn relocate(library: &Elf, binary: &mut Binary) -> Result<(), LoadError> {
    let word_at = |binary: &Binary, at: u64| {
        let word = binary.bytes.get(at as usize..).and_then(|rest| rest.first_chunk());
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
            | elf::R_X86_64_IRELATIVE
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
        let mut addend = relocation.addend();
        let target = match (relocation.target(), &symbols) {
            // The addend is the address of the IFUNC's resolver.
            _ if r_type == elf::R_X86_64_IRELATIVE => {
                let resolver = std::mem::take(&mut addend) as u64;
                let mut all = library.dynamic_symbols().chain(library.symbols());
                let ifunc = all.find(|it| is_ifunc(it) && it.address() == resolver);
                undefined(binary, ifunc.map_or(Ok("an IFUNC"), |it| it.name())?)
            }
            (RelocationTarget::Symbol(index), Some(symbols)) => {
                let symbol = symbols.symbol_by_index(index)?;
                if symbol.is_undefined() || is_ifunc(&symbol) {
                    undefined(binary, symbol.name()?)
                } else {
                    Target::Offset(symbol.address().min(LARGEST_IMAGE) as usize)
                }
            }
            _ => Target::Offset(0),
        };
        word_at(binary, at)?;
        binary.fixups.push(fixup(at, target, addend));
    }
    for section in library.elf_section_table().iter() {
        for at in section.relr(LittleEndian, library.data())?.into_iter().flatten() {
            binary.fixups.push(fixup(at, Target::Offset(0), word_at(binary, at)?));
        }
    }
    Ok(())
}

fn undefined(binary: &mut Binary, name: &str) -> Target {
    Target::Undefined(binary.undefined.iter().position(|known| known == name).unwrap_or_else(
        || {
            binary.undefined.push(name.to_owned());
            binary.undefined.len() - 1
        },
    ))
}
