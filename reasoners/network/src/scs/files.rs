//! SCs files and folders, and the files that they link to.

use super::{Document, MAX_BYTES, Mistake, parser};
use agent_tk::internal::files;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::{fmt, fs};

const MAX_LINKED_BYTES: usize = 2 << 20;
const MAX_FILES: usize = 10_000;

/// Why SCs files could not be read.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// The line, from 1, and its text, unless the whole file is at fault.
    pub line: Option<(usize, String)>,
    /// The cause.
    pub message: String,
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, message) = (self.path.display(), &self.message);
        match &self.line {
            Some((line, text)) => write!(f, "{path}:{line}: {message}\n{line:>5} | {text}"),
            None => write!(f, "{path}: {message}"),
        }
    }
}

/// Reads SCs files, and every `.scs` file in and below a folder; `-` is stdin. A `file://` link starts from its
/// file's folder, and cannot leave that, or the folder that was named.
pub fn read_files(paths: &[impl AsRef<Path>]) -> Result<Vec<(PathBuf, Document)>, FileError> {
    let (mut documents, mut room) = (Vec::new(), MAX_BYTES);
    for path in paths.iter().map(AsRef::as_ref) {
        let whole = |path: &Path, message: String| FileError { path: path.into(), line: None, message };
        let mut files = Vec::new();
        if path.is_dir() {
            list(path, &mut files, 0).map_err(|cause| whole(path, cause.to_string()))?;
            files.first().ok_or_else(|| whole(path, "the folder has no .scs file".into()))?;
            files.sort();
        } else {
            files.push(path.into());
        }
        for file in files {
            let text = files::argument(&file, MAX_BYTES).map_err(|cause| whole(&file, cause))?;
            room = room.checked_sub(text.len()).ok_or_else(|| whole(&file, too_much()))?;
            let base = file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
            let folder = Folder { base, root: if path.is_dir() { path } else { base }, room: &mut room };
            let document = parser::parse(&text, Some(folder)).map_err(|Mistake { line, column, message }| {
                let source = text.lines().nth(line - 1).unwrap_or_default().chars().take(160);
                let source = source.map(|c| if c.is_control() { ' ' } else { c }).collect();
                let message = format!("{} (column {column})", message.replace(char::is_control, " "));
                FileError { path: file.clone(), line: Some((line, source)), message }
            })?;
            documents.push((file, document));
        }
    }
    Ok(documents)
}

fn too_much() -> String {
    "the files are larger than the limit of 128 MiB for one load".into()
}

/// Symbolic links to folders are not followed.
fn list(folder: &Path, files: &mut Vec<PathBuf>, depth: usize) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let (kind, path) = entry.and_then(|entry| Ok((entry.file_type()?, entry.path())))?;
        if files.len() >= MAX_FILES || depth > 32 {
            return Err(std::io::Error::other(format!("more than the limit of {MAX_FILES} files or 32 levels")));
        } else if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
            continue;
        } else if kind.is_dir() {
            list(&path, files, depth + 1)?;
        } else if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("scs")) {
            files.push(path);
        }
    }
    Ok(())
}

/// Where a file's links may point.
pub(super) struct Folder<'a> {
    base: &'a Path,
    root: &'a Path,
    /// How many more bytes may be read.
    room: &'a mut usize,
}

impl Folder<'_> {
    /// The content of a linked file, or `None` if it is missing.
    pub fn read(&mut self, link: &str) -> Result<Option<Value>, String> {
        let failed = |cause: std::io::Error| format!("cannot read {link:.200}: {cause}");
        let outside = || format!("{link:.200} is outside the folder that is being loaded");
        let (root, mut path) = (self.root.canonicalize().map_err(failed)?, self.base.canonicalize().map_err(failed)?);
        // First by its spelling, so that the answer says nothing of which files exist elsewhere.
        for part in Path::new(link).components() {
            if part == Component::ParentDir {
                path.pop();
            } else {
                path.push(part);
            }
        }
        let path = match path.starts_with(&root).then(|| path.canonicalize()).ok_or_else(outside)? {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            found => Some(found.map_err(failed)?).filter(|path| path.starts_with(&root)).ok_or_else(outside)?,
        };
        if !path.is_file() {
            return Err(format!("{link:.200} is not a file"));
        }
        let bytes =
            files::bytes(&path, MAX_LINKED_BYTES).map_err(|cause| format!("cannot read {link:.200}: {cause}"))?;
        *self.room = self.room.checked_sub(bytes.len()).ok_or_else(too_much)?;
        let binary = |bytes: std::string::FromUtf8Error| json!({"base64": BASE64_STANDARD.encode(bytes.as_bytes())});
        Ok(Some(String::from_utf8(bytes).map_or_else(binary, Value::String)))
    }
}
