//! The imports of a module from the Mere compiler, which passes text through its own heap.

use layerfuzz_engines::{Guest, Host, Number};

use crate::run::wasm::host::libm_call;

const HEAP: &str = "__lang_bump";
/// Mere exports this global in the versions that store the length of a string before it.
const HAS_LENGTHS: &str = "__mere_abi";
const MAX_OUTPUT: usize = 16 << 20;

/// The same host for Node, as a reproducer runs it. It reads `repro.wasm`.
pub const NODE_HOST: &str = include_str!("mere_host.js");

#[derive(Default)]
pub struct MereHost {
    pub output: String,
}

fn text(guest: &mut dyn Guest, address: i32) -> Option<String> {
    let bytes =
        std::ffi::CStr::from_bytes_until_nul(guest.memory()?.get(address as usize..)?).ok()?;
    Some(bytes.to_string_lossy().into_owned())
}

fn allocate(guest: &mut dyn Guest, text: &str) -> Option<i32> {
    let (start, length) = (guest.global(HEAP)?, (text.len() as u32).to_le_bytes());
    let prefix = if guest.global(HAS_LENGTHS).is_some() { &length[..] } else { &[] };
    let bytes = [prefix, text.as_bytes(), &[0]].concat();
    guest.memory()?.get_mut(start as usize..)?.get_mut(..bytes.len())?.copy_from_slice(&bytes);
    guest.set_global(HEAP, start + bytes.len().next_multiple_of(8) as i32)?;
    Some(start + prefix.len() as i32)
}

impl Host for MereHost {
    fn call(
        &mut self,
        name: &str,
        arguments: &[Number],
        guest: &mut dyn Guest,
    ) -> Result<Option<Number>, String> {
        let name = name.trim_start_matches("__lang_");
        let number = |text: String| text.parse::<f64>().ok();
        let answer = match (name, arguments) {
            ("puts", [Number::I32(address)]) => {
                text(guest, *address).filter(|_| self.output.len() < MAX_OUTPUT).map(|line| {
                    self.output.extend([&line, "\n"]);
                    None
                })
            }
            ("str_of_float", [Number::F64(x)]) => {
                allocate(guest, &format!("{x:?}")).map(|it| Some(Number::I32(it)))
            }
            ("float_of_str", [Number::I32(at)]) => {
                text(guest, *at).and_then(number).map(|x| Some(Number::F64(x)))
            }
            ("float_of_str_ok", [Number::I32(at)]) => {
                text(guest, *at).map(|it| Some(Number::I32(number(it).is_some().into())))
            }
            _ => return libm_call(name.trim_start_matches("f_"), arguments),
        };
        answer.ok_or_else(|| format!("`{name}` was given a bad string"))
    }
}
