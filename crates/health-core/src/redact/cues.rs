//! Finds many short words in one pass, in any case.
//!
//! Its tables are built at compile time. Building an Aho-Corasick automaton at the start would take
//! a tenth of the time of a hook or of `job`.

/// How many bytes of a word the tables cover.
const PREFIX: usize = 3;
const MAX_WORDS: usize = u128::BITS as usize;

pub(super) struct Cues {
    /// Each word, and the number that it was added with.
    words: [(&'static str, usize); MAX_WORDS],
    count: usize,
    /// `fits[n][byte]` has a bit for each word that has `byte` at index `n`, or ends before it.
    fits: [[u128; 256]; PREFIX],
}

impl Cues {
    pub(super) const fn new() -> Self {
        Self { words: [("", 0); MAX_WORDS], count: 0, fits: [[0; 256]; PREFIX] }
    }

    pub(super) const fn add(&mut self, word: &'static str, number: usize) {
        self.words[self.count] = (word, number);
        let mut cell = 0;
        while cell < PREFIX * 256 {
            let (index, byte) = (cell / 256, cell % 256);
            if index >= word.len() || word.as_bytes()[index].eq_ignore_ascii_case(&(byte as u8)) {
                self.fits[index][byte] |= 1 << self.count;
            }
            cell += 1;
        }
        self.count += 1;
    }

    /// Calls `found` with the number and the end of each occurrence. They may overlap.
    pub(super) fn find(&self, text: &str, mut found: impl FnMut(usize, usize)) {
        let text = text.as_bytes();
        for start in 0..text.len() {
            let fits = |n: usize| self.fits[n][usize::from(*text.get(start + n).unwrap_or(&0))];
            let mut candidates = (0..PREFIX).fold(u128::MAX, |all, n| all & fits(n));
            while candidates != 0 {
                let (word, number) = self.words[candidates.trailing_zeros() as usize];
                let end = start + word.len();
                if text.get(start..end).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes())) {
                    found(number, end);
                }
                candidates &= candidates - 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn it_finds_what_a_plain_search_finds(text in "([abAB@é\0]|abba){0,12}") {
            let (words, mut cues) = (["@", "aB", "abb", "abba", "ba@ab"], Cues::new());
            words.iter().enumerate().for_each(|(number, word)| cues.add(word, number));
            let mut found = Vec::new();
            cues.find(&text, |number, end| found.push((number, end)));

            let (text, mut expected) = (text.to_lowercase(), Vec::new());
            for (start, _) in text.char_indices() {
                for (number, word) in words.iter().enumerate() {
                    if text[start..].starts_with(&word.to_lowercase()) {
                        expected.push((number, start + word.len()));
                    }
                }
            }
            prop_assert_eq!(found, expected);
        }
    }
}
