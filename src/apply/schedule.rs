//! Runs jobs in parallel, each as soon as those before it have succeeded.

use std::cmp::Reverse;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

/// `before[job]` lists the jobs that come first; there must be no cycle. `run` is told of the first of them
/// that did not succeed, and says whether its own job did. Of the jobs that are ready, the longest chain starts first.
pub async fn run<T>(
    before: &[Vec<usize>],
    weights: &[usize],
    run: impl AsyncFn(usize, Option<usize>) -> (bool, T),
) -> Vec<T> {
    let mut followers = vec![Vec::new(); before.len()];
    for (job, first) in before.iter().enumerate() {
        first
            .iter()
            .for_each(|&earlier| followers[earlier].push(job));
    }
    let mut chains = vec![None; before.len()];
    let mut awaited: Vec<_> = before.iter().map(Vec::len).collect();
    let mut blockers = vec![None; before.len()];
    let mut ready: Vec<_> = (0..before.len()).filter(|&job| awaited[job] == 0).collect();
    let (mut running, mut results, run) = (FuturesUnordered::new(), Vec::new(), &run);
    loop {
        ready.sort_by_cached_key(|&job| Reverse(chain(job, &followers, weights, &mut chains)));
        for job in ready.drain(..) {
            let blocker = blockers[job];
            running.push(async move { (job, run(job, blocker).await) });
        }
        let Some((job, (succeeded, result))) = running.next().await else {
            break;
        };
        for &follower in &followers[job] {
            if !succeeded {
                blockers[follower] = blockers[follower].or(blockers[job]).or(Some(job));
            }
            awaited[follower] -= 1;
            ready.extend((awaited[follower] == 0).then_some(follower));
        }
        results.push((job, result));
    }
    results.sort_by_key(|(job, _)| *job);
    results.into_iter().map(|(_, result)| result).collect()
}

/// The weight of the heaviest chain that starts with `job`.
fn chain(
    job: usize,
    followers: &[Vec<usize>],
    weights: &[usize],
    known: &mut [Option<usize>],
) -> usize {
    if let Some(weight) = known[job] {
        return weight;
    }
    let rest = followers[job]
        .iter()
        .map(|&follower| chain(follower, followers, weights, known))
        .max();
    *known[job].insert(weights[job] + rest.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[tokio::test]
    async fn a_failure_blocks_its_followers_alone_and_long_chains_go_first() {
        let started = RefCell::new(Vec::new());
        let before = [vec![], vec![], vec![1], vec![2], vec![0]];
        let blockers = run(&before, &[1; 5], async |job, blocker: Option<usize>| {
            started.borrow_mut().push(job);
            (job != 1 && blocker.is_none(), blocker)
        });
        assert_eq!(blockers.await, [None, None, Some(1), Some(1), None]);
        assert_eq!(started.borrow()[0], 1);
    }
}
