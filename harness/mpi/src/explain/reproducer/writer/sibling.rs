//! Writes what a sibling's calls have and MPI's do not: typed pointers, and results of any kind.

use layerfuzz_rank::script::{Call, Element, Returns};

use super::Writer;
use crate::explain::reproducer::code::{Code, NAME};
use crate::script::names::text;

impl Writer<'_> {
    /// `code` is the call. Its result is stored, or else checked.
    pub(super) fn with_result(&mut self, call: &Call, code: Code) -> Code {
        let place = match call.returns {
            Returns::Int(handle) | Returns::Pointer(handle) => {
                self.handle(handle, text(call.function))
            }
            Returns::NewBuffer(slot) => {
                self.buffers.address(self.at, slot, 0, &mut self.definitions)
            }
            Returns::Element(element) => self.element(element),
            // MPI aborts on an error.
            Returns::ErrorCode if self.frame.is_some() && self.checks.errors => {
                let body = [
                    "if (code >= 0) return;".to_owned(),
                    r#"printf("rank %d: error %d\n", rank, code);"#.to_owned(),
                    "exit(1);".to_owned(),
                ];
                let check = self.definitions.function(
                    "ok",
                    &format!("static void {NAME}(int code)"),
                    &body,
                );
                return Code::from(check + "(") + code + ")";
            }
            Returns::ErrorCode | Returns::Nothing => return code,
        };
        Code::from(place + " = ") + code
    }

    pub(super) fn buffer_argument(&mut self, slot: u8, offset: i64) -> String {
        let address = self.buffers.address(self.at, slot, offset, &mut self.definitions);
        let needs_cast = self.frame.is_some() && !self.buffers.is_typed(self.at);
        if needs_cast { format!("(void *){}", enclosed(address)) } else { address }
    }

    pub(super) fn element(&mut self, Element { slot, offset, c_type, .. }: Element) -> String {
        let address = enclosed(self.buffers.address(self.at, slot, offset, &mut self.definitions));
        match self.buffers.is_typed(self.at) {
            true => format!("*{address}"),
            false => format!("*({} *){address}", text(c_type)),
        }
    }
}

fn enclosed(expression: String) -> String {
    if expression.contains(' ') { format!("({expression})") } else { expression }
}
