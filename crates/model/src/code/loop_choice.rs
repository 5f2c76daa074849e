//! Limits a listing to one loop.

use std::str::FromStr;

use crate::units::ValueError;
use crate::{Code, Loop};

/// A loop, as `show` names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoopChoice {
    Main,
    Header(u32),
    /// The end of a file's path, and a line. Unrolling can give a line several loops.
    Line(String, u64),
}

impl FromStr for LoopChoice {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<LoopChoice, ValueError> {
        let word = text.to_ascii_lowercase();
        let choice = match text.rsplit_once(':') {
            Some((file, line)) => line.parse().ok().map(|line| Self::Line(file.to_owned(), line)),
            None if word == "main" => Some(Self::Main),
            None => u32::from_str_radix(word.trim_start_matches("0x"), 16).ok().map(Self::Header),
        };
        choice.ok_or_else(|| ValueError::new(text, "a loop, such as main, kernel.cu:49 or 0x01a0"))
    }
}

impl Code {
    /// Drops the listing's instructions outside the chosen loop. False if there is no such loop.
    pub fn limit_listing(&mut self, choice: &LoopChoice) -> bool {
        let is_chosen = |each: &Loop| match choice {
            LoopChoice::Main => Some(each.header) == self.main_loop,
            LoopChoice::Header(header) => each.header == *header,
            LoopChoice::Line(file, line) => (each.location.as_ref().map(|at| at.own_line()))
                .is_some_and(|at| at.line == *line && at.file.ends_with(file)),
        };
        let mut outer_first: Vec<_> = self.loops.iter().collect();
        outer_first.sort_by_key(|each| each.depth);
        let mut headers = foldhash::HashSet::default();
        for each in outer_first {
            if is_chosen(each) || each.parent.is_some_and(|parent| headers.contains(&parent)) {
                headers.insert(each.header);
            }
        }
        if let Some(instructions) = &mut self.instructions {
            instructions.retain(|each| each.loop_header.is_some_and(|at| headers.contains(&at)));
        }
        !headers.is_empty()
    }
}
