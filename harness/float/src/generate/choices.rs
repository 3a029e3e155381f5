//! Choices drawn from a fuzzer's bytes. When the bytes run out, every choice is the first.

use arbitrary::Unstructured;

pub struct Choices<'a, 'b>(pub &'a mut Unstructured<'b>);

impl Choices<'_, '_> {
    pub fn is_spent(&self) -> bool {
        self.0.is_empty()
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.choose_index(bound).unwrap_or(0)
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        255 - self.0.arbitrary::<u8>().map_or(0, usize::from) < usize::from(percent) * 256 / 100
    }

    pub fn bits(&mut self) -> u64 {
        self.0.arbitrary().unwrap_or(0)
    }

    pub fn pick<'c, T>(&mut self, choices: &'c [T]) -> &'c T {
        &choices[self.below(choices.len())]
    }

    /// Picks one of `choices`, favouring later ones. In a scope, those are the newest names.
    pub fn recent<T>(&mut self, mut choices: Vec<T>) -> Option<T> {
        let back = self.below(choices.len()).min(self.below(choices.len()));
        choices.len().checked_sub(back + 1).map(|index| choices.swap_remove(index))
    }

    pub fn weighted<T: Copy>(&mut self, table: &[(u8, T)]) -> T {
        let mut left = self.below(table.iter().map(|(weight, _)| usize::from(*weight)).sum());
        let chosen = table.iter().find(|(weight, _)| {
            left.checked_sub(usize::from(*weight)).map(|rest| left = rest).is_none()
        });
        chosen.unwrap_or(&table[0]).1
    }
}
