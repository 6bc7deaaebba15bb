//! Finds and reads case files. A broken one is an error of its own, and the others still count.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::format::{CaseFile, Flaw, Header, matches_any};
use crate::subject::Case;

const LARGEST_FILE: u64 = 8 << 20;

/// Case files that have been read, and not yet decoded by their conventions.
#[derive(Default)]
pub struct CaseFiles {
    files: Vec<Undecoded>,
    /// One message, with file and line, for each file that could not be read.
    pub errors: Vec<String>,
}

struct Undecoded {
    path: PathBuf,
    text: String,
    header: Header,
}

/// A decoded case file.
#[derive(Clone)]
pub struct Stored<C> {
    /// Where it is.
    pub path: PathBuf,
    /// What it says.
    pub file: CaseFile<C>,
}

impl CaseFiles {
    /// Reads files, and the `.toml` files in and below folders.
    pub fn read(paths: &[PathBuf]) -> Self {
        let mut files = Self::default();
        for entry in
            paths.iter().flat_map(|path| WalkDir::new(path).follow_links(true).sort_by_file_name())
        {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) if entry.depth() > 0 && !is_case_file(entry.path()) => {}
                Ok(entry) => match read_bytes(entry.path()) {
                    Ok(bytes) => files.add(entry.into_path(), &bytes),
                    // Another campaign has replaced a provisional file since it was listed.
                    Err(_) if entry.depth() > 0 && !entry.path().exists() => {}
                    Err(error) => files.errors.push(format!("{}: {error}", entry.path().display())),
                },
                Err(error) if error.depth() > 0 && error.path().is_some_and(is_draft) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(Path::new("")).display();
                    let cause =
                        error.io_error().map_or("a loop of links".into(), ToString::to_string);
                    files.errors.push(format!("{path}: {cause}"));
                }
            }
        }
        files
    }

    /// Reads a corpus, which need not exist yet.
    pub fn of_corpus(folder: &Path) -> Self {
        if folder.exists() { Self::read(&[folder.to_owned()]) } else { Self::default() }
    }

    /// The bugs that ship in the binary.
    pub fn of_known_bugs() -> Self {
        const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/known_bugs.rs"));
        let mut files = Self::default();
        FILES.iter().for_each(|(path, text)| files.add(path.into(), text.as_bytes()));
        files
    }

    /// Adds one file, given its contents.
    pub fn add(&mut self, path: PathBuf, bytes: &[u8]) {
        let text = encoding_rs::UTF_8.decode(bytes).0.into_owned();
        match Header::parse(&text) {
            Ok(header) => self.files.push(Undecoded { path, text, header }),
            Err(flaw) => self.errors.push(locate(&path, &text, flaw)),
        }
    }

    /// The cases of one convention, and an error for each of its files that is broken.
    pub fn cases<C: Case>(&self) -> (Vec<Stored<C>>, Vec<String>) {
        self.decode(|_| true)
    }

    /// As [`cases`](Self::cases), but only those that the user expects to fail on `subject`.
    pub fn expected_on<C: Case>(&self, subject: &str) -> (Vec<Stored<C>>, Vec<String>) {
        self.decode(|header| matches_any(&header.expected_failure, subject))
    }

    fn decode<C: Case>(&self, wanted: impl Fn(&Header) -> bool) -> (Vec<Stored<C>>, Vec<String>) {
        let (mut cases, mut errors) = (Vec::new(), Vec::new());
        for Undecoded { path, text, header } in &self.files {
            if header.is_for(C::CONVENTION) && wanted(header) {
                match CaseFile::parse(text) {
                    Ok(file) => cases.push(Stored { path: path.clone(), file }),
                    Err(flaw) => errors.push(locate(path, text, flaw)),
                }
            }
        }
        (cases, errors)
    }
}

fn is_case_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        && !is_draft(path)
}

/// A hidden file is a write in progress, or belongs to an editor or a file manager.
fn is_draft(path: &Path) -> bool {
    path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(1024);
    File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= LARGEST_FILE,
        "a case file has at most {} MiB",
        LARGEST_FILE >> 20
    );
    Ok(bytes)
}

fn locate(path: &Path, text: &str, flaw: Flaw) -> String {
    let line = 1 + text.bytes().take(flaw.offset).filter(|&byte| byte == b'\n').count();
    format!("{}:{line}: {}", path.display(), flaw.message.trim_end())
}
