//! What must come before what: addons in a blueprint, and steps in a plan.

/// For each node, the nodes that come directly before it.
#[derive(Debug, Clone)]
pub struct Graph(Vec<Vec<usize>>);

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    /// On the current path, at this depth.
    Open(usize),
    Done,
}

impl FromIterator<Vec<usize>> for Graph {
    fn from_iter<I: IntoIterator<Item = Vec<usize>>>(before: I) -> Self {
        Self(Vec::from_iter(before))
    }
}

impl Graph {
    pub fn before(&self, node: usize) -> &[usize] {
        &self.0[node]
    }

    /// Every node, each after those that it waits for and otherwise in the given order.
    /// `on_cycle` gets nodes that each wait for the next. The last waits for the first, and that edge is ignored.
    pub fn sorted(&self, on_cycle: impl FnMut(Vec<usize>)) -> Vec<usize> {
        self.walk(0..self.0.len(), on_cycle)
    }

    /// The nodes that `node` waits for, directly or not.
    pub fn upstream(&self, node: usize) -> Vec<usize> {
        self.walk(self.0[node].iter().copied(), drop)
    }

    /// Makes `node` wait for `earlier`. False if that would make a cycle.
    pub fn order_after(&mut self, node: usize, earlier: usize) -> bool {
        let is_possible = !self.walk([earlier], drop).contains(&node);
        if is_possible && !self.0[node].contains(&earlier) {
            self.0[node].push(earlier);
        }
        is_possible
    }

    /// The cycle that making `node` wait for `earlier` would close. Each of its nodes waits for the next.
    pub fn cycle_through(&self, node: usize, earlier: usize) -> Vec<usize> {
        let (mut closed, mut cycle) = (self.clone(), Vec::new());
        closed.0[node] = vec![earlier];
        closed.walk([node], |found| cycle = found);
        cycle
    }

    fn walk(
        &self,
        starts: impl IntoIterator<Item = usize>,
        mut on_cycle: impl FnMut(Vec<usize>),
    ) -> Vec<usize> {
        let (mut visits, mut order) = (vec![Visit::New; self.0.len()], Vec::new());
        // A stack of our own, as a chain of dependencies may be thousands long.
        let mut path = Vec::new();
        for start in starts {
            let mut next = Some(start);
            loop {
                match next.map(|node| (node, visits[node])) {
                    Some((node, Visit::New)) => {
                        visits[node] = Visit::Open(path.len());
                        path.push((node, self.0[node].iter()));
                    }
                    Some((_, Visit::Open(depth))) => {
                        on_cycle(path[depth..].iter().map(|it| it.0).collect())
                    }
                    Some((_, Visit::Done)) => {}
                    None => order.extend(
                        path.pop()
                            .map(|it| it.0)
                            .inspect(|done| visits[*done] = Visit::Done),
                    ),
                }
                let Some((_, unvisited)) = path.last_mut() else {
                    break;
                };
                next = unvisited.next().copied();
            }
        }
        order
    }
}
