//! Walks over the web: backwards from the change, and forwards from one test.

use std::collections::{HashMap, HashSet, VecDeque};

use super::LONGEST_TRAIL;
use super::outline::ANY;
use super::web::Web;

/// The next point on a way, and the last.
pub type Step = Option<(usize, usize)>;

/// For each point that reaches one of `targets`, a shortest way there.
pub fn ways_to(web: &Web, targets: &[usize], through_gates: bool) -> Vec<Step> {
    let mut users = vec![Vec::new(); web.points.len()];
    for (user, links) in web.links.iter().enumerate() {
        links.iter().filter(|link| through_gates || link.gate.is_none()).for_each(|link| users[link.to].push(user));
    }
    let mut next = vec![None; web.points.len()];
    targets.iter().for_each(|target| next[*target] = Some((*target, *target)));
    let mut queue = VecDeque::from_iter(targets.iter().copied());
    while let Some(point) = queue.pop_front() {
        for &user in &users[point] {
            if next[user].is_none() {
                next[user] = next[point].map(|(_, end)| (point, end));
                queue.push_back(user);
            }
        }
    }
    next
}

/// Follows the steps from `start` to their end. Of a long way, only the start and the very end are kept.
pub fn follow(steps: &[Step], start: usize) -> Option<Vec<usize>> {
    let (_, end) = steps[start]?;
    let way = std::iter::successors(Some(start), |point| Some(steps[*point]?.0));
    Some(way.take_while(|point| *point != end).take(LONGEST_TRAIL).chain([end]).collect())
}

/// All that the roots can reach if every gate is open.
pub fn within_reach(web: &Web, roots: impl Iterator<Item = usize>) -> Vec<bool> {
    let (mut seen, mut pending) = (vec![false; web.points.len()], Vec::from_iter(roots));
    while let Some(point) = pending.pop() {
        if !std::mem::replace(&mut seen[point], true) {
            pending.extend(web.links[point].iter().map(|link| link.to));
        }
    }
    seen
}

/// Walks that pass a gate only once they have met its word.
pub struct Walker<'a> {
    web: &'a Web<'a>,
    /// For each point, its words, as indexes into `opened_by`.
    words: Vec<Vec<usize>>,
    opened_by: Vec<Vec<usize>>,
    open: Vec<bool>,
}

impl<'a> Walker<'a> {
    /// `is_spelled_elsewhere` tells the names that files other than code hold, such as templates.
    pub fn new(web: &'a Web<'a>, is_spelled_elsewhere: impl Fn(&str) -> bool) -> Self {
        let (mut indexes, mut opened_by) = (HashMap::new(), Vec::new());
        let mut index_of = |word: &'a str| {
            *indexes.entry(word).or_insert_with(|| {
                opened_by.push(gates_opened_by(web, word));
                opened_by.len() - 1
            })
        };
        let words =
            (0..web.points.len()).map(|point| web.words(point).into_iter().map(&mut index_of).collect()).collect();
        let spelled: HashSet<_> = indexes.keys().filter_map(|word| web.gate_of(word)).collect();
        // A method that no code names is called from outside the repository, if at all.
        let is_open = |(gate, word): (usize, &String)| {
            (web.method_gates.contains(&gate) && !spelled.contains(&gate)) || is_spelled_elsewhere(word)
        };
        Self { web, words, opened_by, open: web.gates.iter().enumerate().map(is_open).collect() }
    }

    /// For each point that is reached, the one before it. Stops at the first point that `is_goal`, and returns it too.
    pub fn walk(
        &self,
        roots: &[usize],
        is_goal: impl Fn(usize) -> bool,
        is_barred: impl Fn(usize) -> bool,
    ) -> (Vec<Step>, Option<usize>) {
        let (mut previous, mut open) = (vec![None; self.web.points.len()], self.open.clone());
        let mut met = vec![false; self.opened_by.len()];
        let mut waiting: HashMap<usize, Vec<(usize, usize)>> = HashMap::new();
        let mut queue = VecDeque::from_iter(roots.iter().map(|root| (*root, *root)));
        while let Some((from, point)) = queue.pop_front() {
            if previous[point].is_some() || is_barred(point) {
                continue;
            }
            previous[point] = Some((from, previous[from].map_or(from, |(_, root)| root)));
            if is_goal(point) {
                return (previous, Some(point));
            }
            for word in self.words[point].iter().filter(|word| !std::mem::replace(&mut met[**word], true)) {
                for gate in self.opened_by[*word].iter().filter(|gate| !std::mem::replace(&mut open[**gate], true)) {
                    queue.extend(waiting.remove(gate).unwrap_or_default());
                }
            }
            for link in self.web.links[point].iter().filter(|link| previous[link.to].is_none()) {
                match link.gate.filter(|gate| !open[*gate]) {
                    Some(gate) => waiting.entry(gate).or_default().push((point, link.to)),
                    None => queue.push_back((point, link.to)),
                }
            }
        }
        (previous, None)
    }
}

fn gates_opened_by(web: &Web, word: &str) -> Vec<usize> {
    let (Some((start, _)), Some((_, end))) = (word.split_once(ANY), word.rsplit_once(ANY)) else {
        return Vec::from_iter(web.gate_of(word));
    };
    let fits = |(index, gate): &(usize, &String)| {
        gate.starts_with(start)
            && gate.ends_with(end)
            && (!(start.is_empty() && end.is_empty()) || web.attribute_gates.contains(index))
    };
    web.gates.iter().enumerate().filter(fits).map(|(index, _)| index).collect()
}
