//! Kills bctl or Helm while objects are recreated.

use super::kills::{Victim, apply_and_kill};
use super::note_helm_pids;
use crate::check::stateful_sets::{DB, of_size, sizes, state, use_by_hand};
use crate::check::*;
use crate::support::*;

/// A run that outlives its moment tells the true count.
const MOST_WRITES: usize = 40;

on_both_helms!(the_next_apply_converges_after_a_kill_at_any_write);

fn the_next_apply_converges_after_a_kill_at_any_write(w: &World) {
    let write = |version: u64| {
        let site = selecting(
            &workload("Deployment", "site"),
            json!({"version": format!("v{version}")}),
        );
        let secret = object(
            "v1",
            "Secret",
            "keys",
            json!({"type": format!("example.test/v{version}")}),
        );
        web(
            w,
            &[
                &of_size(&format!("{version}Gi")),
                &site,
                &job(&format!("job:{version}")),
                &secret,
            ],
            "",
        );
    };
    w.apply(&storage_class(true).to_string());
    write(1);
    w.bctl("apply").ok();
    use_by_hand(w);
    w.patch("Secret/<ns>/keys", json!({"stringData": {"theirs": "a"}}));
    note_helm_pids(w);
    let (proxy, before) = (w.proxy(), state(w));
    let mut random =
        fastrand::Rng::with_seed(setting("BCTL_TEST_SEED", 1) * 2 + u64::from(w.is_helm_4()));
    let (mut writes, mut kills, mut version) = ([MOST_WRITES, 8], 0, 1);
    while kills < setting("BCTL_TEST_ROUNDS", 3) {
        version += 1;
        write(version);
        let victim = random
            .choice([Victim::Bctl, Victim::Bctl, Victim::Bctl, Victim::Helm])
            .unwrap();
        let (moment, handling) = (
            random.usize(..writes[victim as usize]),
            random.choice([Handling::Drop, Handling::Pass]).unwrap(),
        );
        eprintln!("version {version}: {victim:?} at write {moment}, {handling:?}");
        match apply_and_kill(w, &proxy, victim, moment, handling) {
            None => kills += 1,
            Some(count) => writes[victim as usize] = count,
        }
        w.bctl("apply --lock-timeout 0s").ok();
        assert_settled(w, "");
        assert_eq!(state(w), before);
        assert_eq!(sizes(w), [format!("{version}Gi"), format!("{version}Gi")]);
        assert_eq!(
            w.object(DB)["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"],
            "Delete"
        );
        assert_eq!(w.object("Secret/<ns>/keys")["data"]["theirs"], "YQ==");
        assert_eq!(
            container(w, "Job/<ns>/seed")["image"],
            format!("job:{version}")
        );
        let current = format!("app=site,version=v{version}");
        eventually("only the new pod is left", || {
            uids(w, "Pod", "app=site") == uids(w, "Pod", &current)
        });
    }
}
