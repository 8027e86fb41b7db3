//! Decides, from recorded durations, which tests share a start of their runner. Pure.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use crate::plan::Selected;

const UNKNOWN_MS: u64 = 1000;
/// Keeps sums from overflowing, whatever a plan claims.
const LONGEST_MS: u64 = 1 << 40;
/// A batch with less work than this does not repay another start of its runner.
const SMALLEST_BATCH_MS: u64 = 500;

/// Expected durations. A test that never ran is taken to be average.
pub(super) struct Estimates {
    average: u64,
}

impl Estimates {
    pub fn new<'a>(tests: impl IntoIterator<Item = &'a Selected>) -> Self {
        let known: Vec<_> =
            tests.into_iter().filter_map(|test| test.duration_ms).map(|ms| ms.min(LONGEST_MS)).collect();
        Self { average: known.iter().sum::<u64>().checked_div(known.len() as u64).unwrap_or(UNKNOWN_MS) }
    }

    pub fn total<'a>(&self, tests: impl IntoIterator<Item = &'a Selected>) -> u64 {
        tests.into_iter().map(|test| test.duration_ms.unwrap_or(self.average).clamp(1, LONGEST_MS)).sum()
    }
}

pub(super) fn group_of(test: &Selected) -> (&str, &str) {
    (&test.adapter, test.group.as_deref().unwrap_or(&test.id))
}

pub(super) fn groups<'a>(tests: impl IntoIterator<Item = &'a Selected>) -> Vec<Vec<&'a Selected>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for test in tests {
        groups.entry(group_of(test)).or_default().push(test);
    }
    groups.into_values().collect()
}

/// Puts each item, heaviest first, into the lightest of `bins`. Returns the items' indexes.
pub(super) fn balance(weights: &[u64], bins: usize) -> Vec<Vec<usize>> {
    let mut order: Vec<_> = (0..weights.len()).collect();
    order.sort_by_key(|&item| Reverse(weights[item]));
    let mut filled = vec![Vec::new(); bins];
    let mut lightest: BinaryHeap<_> = (0..bins).map(|bin| Reverse((0, bin))).collect();
    for item in order {
        if let Some(mut top) = lightest.peek_mut() {
            let Reverse((load, bin)) = &mut *top;
            *load += weights[item];
            filled[*bin].push(item);
        }
    }
    filled
}

/// One invocation as its adapter first proposed it.
pub(super) struct Shape<'a> {
    pub tests: Vec<&'a Selected>,
    pub parallel: bool,
    /// The lock that it shares with others, if any.
    pub lock: Option<String>,
    /// The most cores that its adapter may use.
    pub cap: usize,
}

#[derive(Debug)]
pub(super) struct Batch<'a> {
    pub tests: Vec<&'a Selected>,
    pub slots: usize,
}

/// The batches of each shape.
pub(super) fn batches<'a>(shapes: &[Shape<'a>], estimates: &Estimates, jobs: usize) -> Vec<Vec<Batch<'a>>> {
    let work: Vec<_> = shapes.iter().map(|shape| estimates.total(shape.tests.iter().copied())).collect();
    let fair_share = (work.iter().sum::<u64>() / jobs as u64).max(1);
    let mut pieces: Vec<(usize, Vec<&Selected>)> = Vec::new();
    for (index, shape) in shapes.iter().enumerate() {
        let is_timed = shape.tests.iter().any(|test| test.duration_ms.is_some());
        let is_large = work[index] > (fair_share / 4).max(2 * SMALLEST_BATCH_MS);
        if is_timed && is_large && !shape.parallel && shape.lock.is_none() && shape.cap > 1 {
            pieces.extend(groups(shape.tests.iter().copied()).into_iter().map(|group| (index, group)));
        } else {
            pieces.push((index, shape.tests.clone()));
        }
    }
    // Lay all the work out over the cores; what one shape has on one core becomes a batch.
    let weights: Vec<_> = pieces.iter().map(|(_, tests)| estimates.total(tests.iter().copied())).collect();
    let mut parts: Vec<BTreeMap<usize, Vec<&Selected>>> = vec![BTreeMap::new(); shapes.len()];
    for (core, items) in balance(&weights, jobs.min(pieces.len())).into_iter().enumerate() {
        for (shape, tests) in items.into_iter().map(|item| &pieces[item]) {
            parts[*shape].entry(core).or_default().extend(tests);
        }
    }
    let finish = |(index, parts): (usize, BTreeMap<_, _>)| {
        let shape = &shapes[index];
        // Invocations under one lock follow each other, so together they are one long job.
        let shares_lock =
            |other: &usize| *other == index || (shape.lock.is_some() && shapes[*other].lock == shape.lock);
        let lane: u64 = (0..shapes.len()).filter(shares_lock).map(|other| work[other]).sum();
        let slots =
            if shape.parallel { (((lane + fair_share / 2) / fair_share) as usize).clamp(1, shape.cap) } else { 1 };
        join_small(parts.into_values().collect(), shape.cap, estimates)
            .into_iter()
            .map(|tests| Batch { tests, slots })
            .collect()
    };
    parts.into_iter().enumerate().map(finish).collect()
}

fn join_small<'a>(mut parts: Vec<Vec<&'a Selected>>, most: usize, estimates: &Estimates) -> Vec<Vec<&'a Selected>> {
    let work = |part: &Vec<&Selected>| estimates.total(part.iter().copied());
    loop {
        parts.sort_by_cached_key(|part| Reverse(work(part)));
        let too_many = parts.len() > most;
        match &mut parts[..] {
            [.., next, last] if too_many || work(last) < SMALLEST_BATCH_MS => next.append(last),
            _ => return parts,
        }
        parts.pop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tests(durations: &[Option<u64>]) -> Vec<Selected> {
        let test = |(id, duration_ms): (usize, &Option<u64>)| Selected {
            id: id.to_string(),
            duration_ms: *duration_ms,
            ..Selected::default()
        };
        durations.iter().enumerate().map(test).collect()
    }

    fn layout(tests: &[Selected], parallel: bool, cap: usize) -> Vec<(u64, usize)> {
        let estimates = Estimates::new(tests);
        let shape = Shape { tests: tests.iter().collect(), parallel, lock: None, cap };
        batches(&[shape], &estimates, 4)[0]
            .iter()
            .map(|batch| (estimates.total(batch.tests.iter().copied()), batch.slots))
            .collect()
    }

    #[test]
    fn a_serial_runner_is_split_evenly_up_to_its_cap() {
        let tests = tests(&[4000, 3000, 2000, 2000, 2000, 1000, 1000, 1000].map(Some));
        assert_eq!(layout(&tests, false, 4), [(4000, 1); 4]);
        assert_eq!(layout(&tests, false, 2), [(8000, 1); 2]);
    }

    #[test]
    fn a_parallel_runner_starts_once_with_all_the_cores() {
        assert_eq!(layout(&tests(&[Some(4000); 4]), true, 4), [(16_000, 4)]);
    }

    #[test]
    fn quick_or_untimed_tests_share_one_start() {
        assert_eq!(layout(&tests(&[Some(20); 30]), false, 4).len(), 1);
        assert_eq!(layout(&tests(&[None; 30]), false, 4).len(), 1);
    }
}
