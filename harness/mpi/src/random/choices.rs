//! Choices read from `arbitrary`'s bytes. When those run out, each choice is the plainest.

use arbitrary::Unstructured;

pub struct Choices<'u, 'a>(pub &'u mut Unstructured<'a>);

impl Choices<'_, '_> {
    pub fn between(&mut self, low: usize, high: usize) -> usize {
        self.0.int_in_range(low..=high.max(low)).unwrap_or(low)
    }

    pub fn number(&mut self, low: i64, high: i64) -> i64 {
        self.0.int_in_range(low..=high.max(low)).unwrap_or(low)
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.between(0, end - 1)
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        (255 - self.below(256)) * 100 < chance * 256
    }

    /// One of `items`, which must not be empty.
    pub fn pick<T>(&mut self, items: impl IntoIterator<Item = T, IntoIter: Clone>) -> T {
        let mut items = items.into_iter();
        let index = self.below(items.clone().count());
        items.nth(index).expect("the items were counted")
    }

    /// One of `items`, or of `others` if there are none.
    pub fn pick_or<T>(
        &mut self,
        items: impl Iterator<Item = T> + Clone,
        others: impl Iterator<Item = T> + Clone,
    ) -> T {
        if items.clone().next().is_some() { self.pick(items) } else { self.pick(others) }
    }

    /// Each of `items`, with this chance.
    pub fn some<T>(&mut self, chance: usize, items: impl IntoIterator<Item = T>) -> Vec<T> {
        items.into_iter().filter(|_| self.percent(chance)).collect()
    }

    pub fn shuffled<T>(&mut self, mut items: Vec<T>) -> Vec<T> {
        for index in 0..items.len() {
            let other = self.between(index, items.len() - 1);
            items.swap(index, other);
        }
        items
    }

    /// A number up to `most`, as likely in one power of two as in another.
    pub fn magnitude(&mut self, least: u64, most: u64) -> u64 {
        let most = most.max(1);
        let power = 1 << self.between(least.clamp(1, most).ilog2() as usize, most.ilog2() as usize);
        (power + self.number(0, power - 1)).cast_unsigned().min(most)
    }

    /// The seed of a transfer's data.
    pub fn seed(&mut self) -> u32 {
        self.between(1, 9999) as u32
    }
}
