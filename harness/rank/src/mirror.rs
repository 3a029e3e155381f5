//! Keeps the boards of ranks on other hosts in step with the driver's.
//!
//! A rank sends its row, and gets back how far every rank is. The driver's board is then a single
//! order of events: a rank that tells of a barrier before it enters is seen by all that leave it.
//! No clock is involved.

use std::io::{self, Read, Write};

use crate::board::{MAX_RANKS, Row, Word};

/// The words of other ranks that a rank acts on.
fn shared(row: &Row) -> [&Word; 2] {
    [&row.entered, &row.finished]
}

/// The rank's side. It does not allocate.
pub fn exchange(stream: &mut (impl Read + Write), rank: usize, rows: &[Row]) -> io::Result<()> {
    let mut sent = [(rank as u64).to_le_bytes(); 1 + Row::WORDS];
    sent[1..].copy_from_slice(&rows[rank].words().map(|word| word.get().to_le_bytes()));
    stream.write_all(sent.as_flattened())?;
    let received = &mut [[[0; 8]; 2]; MAX_RANKS][..rows.len()];
    stream.read_exact(received.as_flattened_mut().as_flattened_mut())?;
    for (_, (row, values)) in rows.iter().zip(received).enumerate().filter(|(at, _)| *at != rank) {
        for (word, value) in shared(row).into_iter().zip(values) {
            word.set(u64::from_le_bytes(*value));
        }
    }
    Ok(())
}

/// The driver's side, which ends with an error when the rank does.
pub fn serve(mut stream: impl Read + Write, rows: &[Row]) -> io::Result<()> {
    loop {
        let mut received = [[0; 8]; 1 + Row::WORDS];
        stream.read_exact(received.as_flattened_mut())?;
        let [rank, values @ ..] = received.map(u64::from_le_bytes);
        let row = rows.get(rank as usize).ok_or(io::ErrorKind::InvalidData)?;
        row.words().into_iter().zip(values).for_each(|(word, value)| word.set(value));
        let words = rows.iter().flat_map(shared).flat_map(|word| word.get().to_le_bytes());
        stream.write_all(&Vec::from_iter(words))?;
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;
    use crate::board::Board;

    #[test]
    fn what_one_rank_has_told_the_next_one_learns() {
        let [driver, first, second] = [(); 3].map(|()| Board::private().unwrap());
        first.rows()[0].entered.set(7);
        first.rows()[0].signal.set(11);
        std::thread::scope(|scope| {
            for (rank, board) in [&first, &second].into_iter().enumerate() {
                let (mut near, far) = UnixStream::pair().unwrap();
                scope.spawn(|| serve(far, &driver.rows()[..2]));
                exchange(&mut near, rank, &board.rows()[..2]).unwrap();
            }
        });
        assert_eq!((second.rows()[0].entered.get(), driver.rows()[0].signal.get()), (7, 11));
    }
}
