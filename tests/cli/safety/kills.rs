//! Kills bctl or Helm at a random write, and expects the next apply to converge with nothing lost.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::kill_process;

use super::*;

pub const CLAIM: &str = "
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";

const OTHERS: &str = "
    {apiVersion: <id>.test/v1, kind: Widget, metadata: {name: database}}
    ---
    {apiVersion: v1, kind: Service, metadata: {name: door}, spec: {ports: [{port: 80}]}}
    ---
    {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: <id>}}
    ---
    {apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {password: '{{ randAlpha 16 }}'}}
    ---
    {apiVersion: v1, kind: ServiceAccount, metadata: {name: '{{ .Values.config.greeting }}'}}
    ---
    {apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade,pre-delete'}}}
";

/// No operation makes more. A run that outlives its moment tells the true count.
const MOST_WRITES: usize = 60;

const NAMESPACES: [&str; 2] = ["<ns>", "<ns>-b"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Operation {
    Install,
    Upgrade,
    Move,
    Rename,
    Remove,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Victim {
    Bctl,
    Helm,
}

const NAMES: [&str; 2] = ["web", "site"];

/// The addon, as indexes of `NAMESPACES` and `NAMES`.
#[derive(Clone)]
struct Installed {
    place: usize,
    name: usize,
    greeting: String,
}

type State = Option<Installed>;

on_both_helms!(the_next_apply_converges_after_a_kill_at_any_moment);
fn the_next_apply_converges_after_a_kill_at_any_moment(w: &World) {
    let templated = widget_crd(&[])
        .to_string()
        .replace("widget", "gadget")
        .replace("Widget", "Gadget");
    w.app_chart("web")
        .file("crds/widget.yaml", &widget_crd(&[]).to_string())
        .template("gadget.yaml", &templated)
        .template("claim.yaml", CLAIM)
        .template("others.yaml", OTHERS);
    w.config_chart("theirs");
    w.helm("install theirs charts/theirs -n <ns> --create-namespace")
        .ok();
    note_helm_pids(w);
    let proxy = w.proxy();

    let seed = setting("BCTL_TEST_SEED", 1) + u64::from(w.is_helm_4());
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut state, mut stateful): (State, _) = (None, BTreeMap::new());
    let (mut writes, mut kills) = (BTreeMap::new(), BTreeMap::<_, u64>::new());
    while kills.values().sum::<u64>() < setting("BCTL_TEST_ROUNDS", 5) {
        let operation = edit(w, &mut state, &mut random);
        // These outlive only an upgrade and a rename.
        if matches!(operation, Operation::Move | Operation::Remove) {
            BTreeMap::retain(&mut stateful, |name: &String, _| {
                !name.starts_with("Service/")
            });
        }
        let case = (
            operation,
            random.choice([Victim::Bctl, Victim::Helm]).unwrap(),
        );
        let moment = random.usize(..*writes.get(&case).unwrap_or(&MOST_WRITES));
        let handling = random.choice([Handling::Drop, Handling::Pass]).unwrap();
        eprintln!("seed {seed}: {case:?} at write {moment}, {handling:?}");
        match apply_and_kill(w, &proxy, case.1, moment, handling) {
            None => *kills.entry(case).or_default() += 1,
            Some(count) => drop(writes.insert(case, count.max(1))),
        }
        w.bctl("apply --yes --lock-timeout 0s").ok();
        check(w, &state, &mut stateful);
    }
    eprintln!("kills: {kills:?}");
}

fn edit(w: &World, state: &mut State, random: &mut fastrand::Rng) -> Operation {
    let greeting = format!("v{}", random.u32(..));
    let operation = match state {
        None => Operation::Install,
        Some(_) => random
            .choice([
                Operation::Upgrade,
                Operation::Move,
                Operation::Rename,
                Operation::Remove,
            ])
            .unwrap(),
    };
    *state = match (operation, state.take()) {
        (Operation::Upgrade, Some(it)) => Some(Installed { greeting, ..it }),
        (Operation::Move, Some(it)) => Some(Installed {
            place: 1 - it.place,
            ..it
        }),
        (Operation::Rename, Some(it)) => Some(Installed {
            name: 1 - it.name,
            ..it
        }),
        (Operation::Remove, _) => None,
        _ => Some(Installed {
            place: random.usize(..2),
            name: random.usize(..2),
            greeting,
        }),
    };
    match state {
        Some(Installed {
            place,
            name,
            greeting,
        }) => {
            web(
                w,
                &format!("config: {{greeting: {greeting}}}, podAnnotations: {{v: {greeting}}}"),
                "",
            );
            w.edit("blueprint.yaml", "<ns>", NAMESPACES[*place]);
            w.edit(
                "blueprint.yaml",
                "name: web",
                &format!("name: {}", NAMES[*name]),
            );
        }
        None => w.addons("[]"),
    }
    operation
}

/// Kills the victim as its write number `moment` arrives, which then meets `handling`.
/// If the run ends before that, returns how many writes there were.
pub fn apply_and_kill(
    w: &World,
    proxy: &Proxy,
    victim: Victim,
    moment: usize,
    handling: Handling,
) -> Option<usize> {
    let count = Arc::new(AtomicUsize::new(0));
    let bctl = Arc::new(std::sync::OnceLock::new());
    let (seen, bctl_pid, helm_pid) = (count.clone(), bctl.clone(), w.path("helm.pid"));
    proxy.set_rule(move |request| {
        let counts = request.method != "GET"
            && !request.path.contains("dryRun")
            && (victim == Victim::Bctl || is_helms(request));
        if !counts || seen.fetch_add(1, Ordering::SeqCst) != moment {
            return Handling::Pass;
        }
        let pid = if victim == Victim::Bctl {
            *bctl_pid.wait()
        } else {
            pid_in(&helm_pid).unwrap()
        };
        kill_process(pid, Signal::KILL).unwrap();
        handling
    });
    let run = w.bctl("apply --yes").spawn();
    bctl.set(Pid::from_raw(run.pid().cast_signed()).unwrap())
        .unwrap();
    let output = run.wait();
    wait_until_helm_is_dead(w);
    proxy.set_rule(|_| Handling::Pass);
    // The last write may still be on its way, as it would be while the lock lapses.
    proxy.wait_until_idle();
    w.drop_lock();
    let count = count.load(Ordering::SeqCst);
    (count <= moment).then(|| {
        output.exited(0);
        count
    })
}

/// `stateful` holds the UID of each volume and CRD seen so far.
fn check(w: &World, state: &State, stateful: &mut BTreeMap<String, String>) {
    w.bctl("plan --detailed-exitcode").ok();
    for (place, namespace) in NAMESPACES.into_iter().enumerate() {
        let here = state.as_ref().filter(|it| it.place == place);
        let wanted = here.map(|it| it.greeting.as_str());
        for (index, name) in NAMES.into_iter().enumerate() {
            let wanted = wanted.filter(|_| here.is_some_and(|it| it.name == index));
            let map = w.get(&format!("ConfigMap/{namespace}/{name}"));
            assert_eq!(
                map.as_ref()
                    .and_then(|map| map["data"]["greeting"].as_str()),
                wanted
            );
            assert_eq!(
                w.has(&format!("Deployment/{namespace}/{name}")),
                wanted.is_some()
            );
            assert_eq!(
                w.history(namespace, name)
                    .last()
                    .map(|last| last.ends_with(" deployed")),
                wanted.map(|_| true)
            );
        }
        assert_eq!(
            w.has(&format!("Service/{namespace}/door")),
            wanted.is_some()
        );
        let accounts = w.list(
            "ServiceAccount",
            namespace,
            "app.kubernetes.io/managed-by=Helm",
        );
        assert_eq!(
            Vec::from_iter(
                accounts
                    .iter()
                    .filter_map(|account| account["metadata"]["name"].as_str())
            ),
            Vec::from_iter(wanted)
        );
        if wanted.is_some() {
            let database = format!("Widget.<id>.test/{namespace}/database");
            let volume = format!("PersistentVolumeClaim/{namespace}/of-the-database");
            if !stateful.contains_key(&volume) {
                let mut claim = bctl::yaml::parse_documents(CLAIM).unwrap().remove(0);
                claim["metadata"] = json!({"name": "of-the-database", "namespace": namespace});
                w.create_for(&database, claim);
            }
            let crds = ["widgets", "gadgets"]
                .map(|plural| format!("CustomResourceDefinition/{plural}.<id>.test"));
            for name in crds.into_iter().chain([
                format!("PersistentVolumeClaim/{namespace}/data"),
                format!("Secret/{namespace}/password"),
                format!("Service/{namespace}/door"),
                database,
                volume,
            ]) {
                stateful.entry(name.clone()).or_insert_with(|| w.uid(&name));
            }
        }
    }
    assert_eq!(w.has("ClusterRole/<id>"), state.is_some());
    for (name, uid) in stateful {
        let metadata = &w.object(name)["metadata"];
        assert!(
            metadata["uid"] == **uid && metadata["deletionTimestamp"].is_null(),
            "{name} was lost"
        );
    }
    assert_eq!(w.history("<ns>", "theirs"), ["1 deployed"]);
    assert_eq!(greeting(w, "theirs"), "hello");
}
