//! Tables that are read in one piece.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Cell, Place, Table};
use crate::header::{Header, squash};
use crate::limits::{Held, check_columns};
use crate::number::{Marks, Numbers};

/// A table in memory.
pub(crate) struct Whole<'a> {
    pub headers: Vec<Header>,
    /// A row from before a header first appeared has no cell for it.
    pub rows: Vec<(u64, Result<Vec<Cell>, String>)>,
    pub numbers: Numbers<'a>,
    pub place: Place,
}

impl Whole<'_> {
    /// The rows that are not broken.
    pub fn sound_rows(&self) -> impl Iterator<Item = (u64, &[Cell])> {
        self.rows.iter().filter_map(|(number, cells)| Some((*number, cells.as_deref().ok()?)))
    }

    /// Reads every row. The first that is broken or unreadable fails them all.
    pub fn read_all<T>(
        &self,
        mut read: impl FnMut(&[Cell]) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        let rows = self.rows.iter().map(|(number, cells)| {
            let value = cells.as_deref().map_err(String::clone).and_then(&mut read);
            value.map_err(|reason| self.place.blame(*number, &reason))
        });
        rows.collect()
    }
}

impl<'a> Table<'a, '_> {
    /// Reads every row, and lines them all up under one list of headers.
    pub fn whole(mut self) -> Result<Whole<'a>, String> {
        let (mut headers, mut rows) = (Headers::default(), Vec::new());
        let (mut last, mut targets): (Rc<[String]>, _) = (Rc::new([]), Vec::new());
        let (mut marks, mut held) = (Marks::default(), Held::new(self.input));
        for row in self.by_ref() {
            if !Rc::ptr_eq(&last, &row.headers) {
                last = row.headers;
                targets = headers.place(&last);
                check_columns(headers.all.len())?;
            }
            let bytes = row.cells.iter().flatten().map(|cell| cell.text.len()).sum();
            held.add(1, headers.all.len(), bytes)?;
            let cells = row.cells.map(|cells| {
                marks.observe(&cells);
                let mut placed = vec![Cell::default(); headers.all.len()];
                cells.into_iter().zip(&targets).for_each(|(cell, &target)| placed[target] = cell);
                placed
            });
            rows.push((row.number, cells));
        }
        Ok(Whole { headers: headers.all, rows, numbers: self.numbers(marks), place: self.place() })
    }
}

#[derive(Default)]
struct Headers {
    all: Vec<Header>,
    /// By squashed name, and by how many of that name come before it in a row.
    indices: HashMap<(String, usize), usize>,
}

impl Headers {
    /// The index of each name, which is added if it is new.
    fn place(&mut self, names: &[String]) -> Vec<usize> {
        let mut counts = HashMap::new();
        let index = |name: &String| {
            let key = squash(name);
            let earlier = *counts.entry(key.clone()).and_modify(|count| *count += 1).or_insert(0);
            *self.indices.entry((key, earlier)).or_insert_with(|| {
                self.all.push(Header::new(name));
                self.all.len() - 1
            })
        };
        names.iter().map(index).collect()
    }
}
