//! Runs jobs in parallel, each as soon as those before it have succeeded.

use std::cmp::Reverse;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::graph::Graph;

/// `order` must have no cycle. `run` is told of the first of them
/// that did not succeed, and says whether its own job did. Of the jobs that are ready, the longest chain starts first.
pub async fn run<T>(
    order: &Graph,
    weights: &[usize],
    run: impl AsyncFn(usize, Option<usize>) -> (bool, T),
) -> Vec<T> {
    let mut followers = vec![Vec::new(); weights.len()];
    // The weight of the heaviest chain that starts with each job.
    let mut chains = weights.to_vec();
    for job in order.sorted(drop).into_iter().rev() {
        for &earlier in order.before(job) {
            followers[earlier].push(job);
            chains[earlier] = chains[earlier].max(weights[earlier] + chains[job]);
        }
    }
    let mut awaited = Vec::from_iter((0..weights.len()).map(|job| order.before(job).len()));
    let mut blockers = vec![None; weights.len()];
    let mut ready = Vec::from_iter((0..weights.len()).filter(|&job| awaited[job] == 0));
    let (mut running, mut results, run) = (FuturesUnordered::new(), Vec::new(), &run);
    loop {
        ready.sort_by_key(|&job| (Reverse(chains[job]), job));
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

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[tokio::test]
    async fn a_failure_blocks_its_followers_alone_and_long_chains_go_first() {
        let started = RefCell::new(Vec::new());
        let before = Graph::from_iter([vec![], vec![], vec![1], vec![2], vec![0]]);
        let blockers = run(&before, &[1; 5], async |job, blocker: Option<usize>| {
            started.borrow_mut().push(job);
            (job != 1 && blocker.is_none(), blocker)
        });
        assert_eq!(blockers.await, [None, None, Some(1), Some(1), None]);
        assert_eq!(started.borrow()[0], 1);
    }
}
