//! Finds the basic blocks of x86-64 code.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};
use object::{Architecture, Object, ObjectSection};

use super::Binary;

/// `None` for the code of other processors.
pub fn find(binary: &Binary) -> Option<Vec<u32>> {
    let bytes = std::fs::read(&binary.path).ok()?;
    let file = object::File::parse(&*bytes).ok()?;
    let text =
        file.section_by_name(".text").filter(|_| file.architecture() == Architecture::X86_64)?;
    let mut starts = Vec::new();
    for function in &binary.functions {
        let (start, length) = (function.start.into(), (function.end - function.start).into());
        if let Ok(Some(code)) = text.data_range(start, length) {
            starts.extend(block_starts(code, start).unwrap_or_default());
        }
    }
    starts.sort_unstable();
    starts.dedup();
    starts.retain(|start| binary.function_at(*start).is_some());
    Some(starts)
}

/// `None` if the function holds data, which a breakpoint would damage.
fn block_starts(code: &[u8], address: u64) -> Option<Vec<u32>> {
    let mut decoder = Decoder::with_ip(64, code, address, DecoderOptions::NONE);
    let (mut starts, mut instruction, mut starts_block) = (Vec::new(), Instruction::new(), true);
    while decoder.can_decode() {
        decoder.decode_out(&mut instruction);
        if instruction.is_invalid() {
            return None;
        }
        // The cases of a switch have no direct jump to them, and may follow padding.
        if starts_block && instruction.mnemonic() != Mnemonic::Nop {
            starts.push(instruction.ip32());
            starts_block = false;
        }
        match instruction.flow_control() {
            FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch => {
                starts.push(instruction.near_branch_target() as u32);
                starts_block = true;
            }
            FlowControl::IndirectBranch | FlowControl::Return => starts_block = true,
            _ => {}
        }
    }
    Some(starts)
}

#[cfg(test)]
mod tests {
    use super::block_starts;

    #[test]
    fn a_block_starts_at_a_target_and_after_a_jump() {
        // test edi,edi; je +4; inc eax; ret; nop; xor eax,eax; ret
        let code = [0x85, 0xff, 0x74, 0x04, 0xff, 0xc0, 0xc3, 0x90, 0x31, 0xc0, 0xc3];
        assert_eq!(block_starts(&code, 100), Some(vec![100, 108, 104, 108]));
        assert_eq!(block_starts(&[0x06], 100), None);
    }
}
