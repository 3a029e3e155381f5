//! The machine code of a library: its functions, their basic blocks, and their source lines.

mod blocks;
mod source;

use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, OnceLock};

use itertools::Itertools;
use object::{Object, ObjectSymbol, SymbolKind};

use self::source::DebugInfo;
pub use self::source::Source;

/// A shared library or a program.
pub struct Binary {
    pub path: PathBuf,
    /// Sorted by address.
    functions: Vec<Function>,
    /// Only the exported functions have names.
    pub is_stripped: bool,
    /// The file that holds its symbols, which a distribution may ship apart.
    symbol_file: PathBuf,
    blocks: OnceLock<Vec<u32>>,
    debug_info: OnceLock<Option<DebugInfo>>,
}

struct Function {
    start: u32,
    end: u32,
    /// Without the suffix of a part that the compiler has split off, such as `.cold`.
    name: String,
}

impl Binary {
    /// Each file is read once. One that cannot be read has no functions.
    pub fn of(path: &Path) -> &'static Self {
        static READ: LazyLock<Mutex<HashMap<PathBuf, &Binary>>> = LazyLock::new(Mutex::default);
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut read = READ.lock().expect("no holder panics");
        read.entry(path).or_insert_with_key(|path| Box::leak(Box::new(Self::read(path))))
    }

    fn read(path: &Path) -> Self {
        let own = std::fs::read(path).unwrap_or_default();
        let separate =
            separate_symbol_file(&own).and_then(|it| Some((std::fs::read(&it).ok()?, it)));
        let (bytes, symbol_file) = separate.unwrap_or((own, path.to_owned()));
        let file = object::File::parse(&*bytes).ok();
        let symbols = file.iter().flat_map(|file| file.symbols().chain(file.dynamic_symbols()));
        let symbols = symbols.filter(|it| it.kind() == SymbolKind::Text && it.size() > 0);
        // Of several names for one address, the strong one is the definition.
        let symbols = symbols.sorted_by_key(|it| (it.address(), it.is_weak()));
        let functions = symbols.dedup_by(|a, b| a.address() == b.address()).filter_map(|symbol| {
            Some(Function {
                start: symbol.address().try_into().ok()?,
                end: (symbol.address() + symbol.size()).try_into().ok()?,
                name: symbol.name().ok()?.split(['.', '@']).next()?.to_owned(),
            })
        });
        Self {
            path: path.to_owned(),
            functions: functions.collect(),
            is_stripped: file.as_ref().is_none_or(|file| file.symbol_table().is_none()),
            symbol_file,
            blocks: OnceLock::new(),
            debug_info: OnceLock::new(),
        }
    }

    pub fn file_name(&self) -> std::borrow::Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    /// The offsets at which the basic blocks of its named functions start, sorted.
    pub fn blocks(&self) -> &[u32] {
        self.blocks.get_or_init(|| blocks::find(self).unwrap_or_default())
    }

    fn function_at(&self, offset: u32) -> Option<&Function> {
        let index = self.functions.partition_point(|it| it.start <= offset).checked_sub(1)?;
        Some(&self.functions[index]).filter(|function| offset < function.end)
    }
}

/// Where distributions install the symbols of a stripped file.
fn separate_symbol_file(bytes: &[u8]) -> Option<PathBuf> {
    let (first, rest) = object::File::parse(bytes).ok()?.build_id().ok()??.split_first()?;
    let rest = rest.iter().map(|byte| format!("{byte:02x}")).join("");
    Some(format!("/usr/lib/debug/.build-id/{first:02x}/{rest}.debug").into())
}

/// An instruction. It is the same in every process that loads the binary.
#[derive(Clone, Copy)]
pub struct Address {
    pub binary: &'static Binary,
    pub offset: u32,
}

impl Address {
    pub fn function(self) -> Option<&'static str> {
        self.binary.function_at(self.offset).map(|function| function.name.as_str())
    }

    /// The functions that are inlined here, from the innermost out to [`Self::function`]. Empty
    /// without debug information.
    pub fn sources(self) -> Vec<Source> {
        let debug_info =
            self.binary.debug_info.get_or_init(|| DebugInfo::read(&self.binary.symbol_file));
        debug_info.as_ref().map(|it| it.sources(self.offset)).unwrap_or_default()
    }

    /// One line for each function that is inlined here, as a debugger prints a frame.
    pub fn frames(self) -> Vec<String> {
        let lines = self.sources().iter().map(Source::to_string).collect_vec();
        if lines.is_empty() { vec![self.to_string()] } else { lines }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let function = self.function().unwrap_or("??");
        write!(f, "{function} ({}+{:#x})", self.binary.file_name(), self.offset)
    }
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        self.offset == other.offset && std::ptr::eq(self.binary, other.binary)
    }
}

impl Eq for Address {}

impl Hash for Address {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.offset.hash(state);
    }
}
