//! HTTP repositories, and the cache.

use std::fs;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex};

use flate2::{Compression, write::GzEncoder};

use super::*;

on_both_helms!(unusual_versions_are_found_and_then_unchanged);
fn unusual_versions_are_found_and_then_unchanged(w: &World) {
    let repo = w.repository();
    publish(w, &repo, &["v1.2.3", "1.0.1+up2"]);
    w.addons(
        "
        - {name: a, namespace: <ns>, chart: {name: web, repo: '<repo>', version: v1.2.3}}
        - {name: b, namespace: <ns>, chart: {name: web, repo: '<repo>', version: 1.2.3}}
        - {name: c, namespace: <ns>, chart: {name: web, repo: '<repo>', version: 1.0.1+up2}}
        ",
    );
    w.bctl("apply").ok();
    for (name, version) in [("a", "v1.2.3"), ("b", "v1.2.3"), ("c", "1.0.1+up2")] {
        assert_eq!(
            w.object(&format!("ConfigMap/<ns>/{name}"))["data"]["greeting"],
            version
        );
    }

    empty_the_cache(w);
    repo.take_requests();
    let helm = w.spy_on_helm();
    w.bctl("plan --detailed-exitcode").ok();
    assert_eq!((repo.take_requests(), helm.take()), (vec![], vec![]));

    w.bctl("lock").ok();
    w.bctl("plan --detailed-exitcode").ok();
}

#[test]
fn a_range_follows_the_repository_until_it_is_locked() {
    let w = &World::new(HELM_4);
    let repo = w.repository();
    let applied = || {
        w.bctl("apply").ok();
        w.object("ConfigMap/<ns>/web")["data"]["greeting"].clone()
    };
    publish(w, &repo, &["1.0.0"]);
    ask_for(w, "~1");
    assert_eq!(applied(), "1.0.0");
    publish(w, &repo, &["1.1.0", "2.0.0", "1.2.0-rc.1"]);
    assert_eq!(applied(), "1.1.0");

    w.bctl("lock").ok();
    publish(w, &repo, &["1.2.0"]);
    repo.take_requests();
    assert_eq!(applied(), "1.1.0");
    assert_eq!(repo.take_requests(), [""; 0]);
    assert_eq!(w.history("<ns>", "web").len(), 2);

    w.bctl("lock --update").ok();
    assert_eq!(applied(), "1.2.0");
}

on_both_helms!(offline: a_folder_with_the_charts_name_is_not_used);
fn a_folder_with_the_charts_name_is_not_used(w: &World) {
    let repo = w.repository();
    publish(w, &repo, &["1.0.0"]);
    greeter(w, "web", "1.0.0", "from the folder");
    fs::rename(w.path("charts/web"), w.path("web")).unwrap();
    ask_for(w, "1.0.0");
    assert_eq!(greetings(w), ["1.0.0"]);
}

#[test]
fn two_runs_fill_the_cache_at_once() {
    let w = &World::offline(HELM_4);
    let both_ask = Barrier::new(2);
    let server = serve(one_chart(w), move |_| {
        both_ask.wait();
        None
    });
    w.define("repo", server.url());
    ask_for(w, "1.0.0");
    for run in [w.bctl("template").spawn(), w.bctl("template").spawn()] {
        run.wait().exited(0).says("hello");
    }
    drop(server);
    assert_eq!(greetings(w), ["hello"]);
}

#[test]
fn each_file_is_fetched_once_and_a_warm_cache_needs_no_repository() {
    let w = &World::offline(HELM_4);
    let repo = w.repository();
    publish(w, &repo, &["1.0.0"]);
    repo.publish(&w.config_chart("db"));
    w.addons(
        "
        - {name: a, chart: {name: web, repo: '<repo>', version: 1.0.0}}
        - {name: b, chart: {name: web, repo: '<repo>/', version: 1.0.0}}
        - {name: c, chart: {name: db, repo: '<repo>', version: 1.0.0}}
        ",
    );
    w.set_env("BCTL_CACHE_DIR", "elsewhere");
    assert_eq!(greetings(w), ["1.0.0", "1.0.0", "hello"]);
    let mut requests = repo.take_requests();
    requests.sort();
    assert_eq!(
        requests,
        ["GET /db-1.0.0.tgz", "GET /index.yaml", "GET /web-1.0.0.tgz"]
    );

    assert_eq!(greetings(w).len(), 3);
    assert_eq!(repo.take_requests(), [""; 0]);
    assert!(w.path("elsewhere").exists() && !cache(w).exists());
}

#[test]
fn a_damaged_cache_heals() {
    let w = &World::offline(HELM_4);
    let repo = w.repository();
    publish(w, &repo, &["1.0.0"]);
    ask_for(w, "1.0.0");
    greetings(w);
    for name in files_under(&cache(w))
        .keys()
        .filter(|name| name.starts_with("sha256-"))
    {
        fs::write(
            cache(w).join(name),
            greeter(w, "web", "1.0.0", "other").package(),
        )
        .unwrap();
    }
    assert_eq!(greetings(w), ["1.0.0"]);
}

#[test]
fn an_index_travels_compressed_and_is_revalidated() {
    let w = &World::offline(HELM_4);
    let mut index = GzEncoder::new(Vec::new(), Compression::fast());
    index.write_all(index_naming("web.tgz").as_bytes()).unwrap();
    let (index, archive) = (index.finish().unwrap(), w.config_chart("web").package());
    let answers = Arc::new(Mutex::new(Vec::new()));
    let log = answers.clone();
    let server = Server::start(move |request, reply| {
        let (status, body) = match (request.path.as_str(), request.headers.get("if-none-match")) {
            ("/index.yaml", Some(etag)) if etag == "\"1\"" => (304, &[][..]),
            ("/index.yaml", _) => (200, &index[..]),
            // Labelled as gzip too, as some servers do: it must still be taken as it is.
            _ => (200, &archive[..]),
        };
        log.lock()
            .unwrap()
            .push(format!("{} {status}", request.path));
        reply.send(
            status,
            &[("etag", "\"1\""), ("content-encoding", "gzip")],
            body,
        )
    });
    w.define("repo", server.url());
    ask_for(w, "latest");
    assert_eq!([greetings(w), greetings(w)], [["hello"], ["hello"]]);
    assert_eq!(
        *answers.lock().unwrap(),
        ["/index.yaml 200", "/web.tgz 200", "/index.yaml 304"]
    );
}

#[test]
fn a_json_index_and_a_redirect_are_followed() {
    let w = &World::offline(HELM_4);
    let index = json!({"entries": {"web": [{"version": "1.0.0", "urls": ["../files/web.tgz"]}]}});
    let files = vec![
        ("/stable/index.yaml", index.to_string().into()),
        ("/moved/web.tgz", w.config_chart("web").package()),
    ];
    let server = serve(files, |request| {
        (request.path == "/files/web.tgz")
            .then(|| (302, vec![("location", "/moved/web.tgz".into())]))
    });
    w.define("repo", format!("{}/stable", server.url()));
    ask_for(w, "1");
    assert_eq!(greetings(w), ["hello"]);
}

#[test]
fn a_mirror_serves_the_index_and_the_archives_that_it_names() {
    let w = &World::offline(HELM_4);
    let (original, mirror) = (serve(vec![], |_| None), w.repository());
    w.define("original", original.url());
    mirror.serve(
        "m/index.yaml",
        index_naming(&w.expand("<original>/files/web.tgz")),
    );
    mirror.serve("m/files/web.tgz", w.config_chart("web").package());
    w.blueprint(
        "
        mirrors: {'<original>': '<repo>/m'}
        components:
          addons:
            - {name: a, chart: {name: web, repo: '<original>'}}
            - {name: b, chart: {url: '<original>/files/web.tgz'}}
        ",
    );
    assert_eq!(greetings(w), ["hello", "hello"]);
    assert_eq!(original.take_requests(), [""; 0]);
    w.bctl("lock").ok();
    assert!(!w.read("blueprint.lock").contains(&w.expand("<repo>/m")));
}

#[test]
fn an_archive_at_a_url_is_followed_as_it_changes() {
    let w = &World::new(HELM_4);
    let repo = w.repository();
    w.addons("- {name: web, namespace: <ns>, chart: {url: '<repo>/web.tgz'}}");
    for greeting in ["one", "two"] {
        repo.serve("web.tgz", greeter(w, "web", "1.0.0", greeting).package());
        w.bctl("apply").ok();
        assert_eq!(w.object("ConfigMap/<ns>/web")["data"]["greeting"], greeting);
        w.bctl("plan --detailed-exitcode").ok();
    }
}

#[test]
fn passing_faults_are_retried() {
    let w = &World::offline(HELM_4);
    let (archive, count) = (w.config_chart("web").package(), AtomicUsize::new(0));
    let server = Server::start(move |_, reply| match count.fetch_add(1, Ordering::SeqCst) {
        0 => Ok(()),
        1 => reply.send(429, &[("retry-after", "0")], b""),
        2 => reply.send(200, &[], index_naming("web.tgz").as_bytes()),
        3 => reply.send(503, &[], b""),
        4 => {
            let broken = [
                Ok(archive[..20].to_vec()),
                Err(std::io::ErrorKind::Other.into()),
            ];
            reply.stream(200, &[], broken.into_iter())
        }
        _ => reply.send(200, &[], &archive),
    });
    w.define("repo", server.url());
    ask_for(w, "1.0.0");
    assert_eq!(greetings(w), ["hello"]);
}

#[test]
fn lasting_faults_end_with_the_address_and_the_reason() {
    let w = &World::offline(HELM_4);
    let again = || {
        vec![
            ("location", "/index.yaml".to_owned()),
            ("retry-after", "0".to_owned()),
        ]
    };
    for (status, requests, reason) in [
        (404, 1, "404 Not Found"),
        (401, 1, "helm repo add"),
        (500, 4, "500 Internal Server Error"),
        (302, 11, "redirected more than 10 times"),
    ] {
        let server = serve(vec![], move |_| Some((status, again())));
        w.define("repo", server.url());
        w.addons(
            "
            - {name: a, chart: {name: web, repo: '<repo>'}}
            - {name: b, chart: {name: db, repo: '<repo>'}}
            ",
        );
        w.bctl("template")
            .fails()
            .says("<repo>/index.yaml")
            .says(reason);
        assert_eq!(server.take_requests().len(), requests, "{status}");
    }
}

#[test]
fn an_archive_that_differs_from_the_index_is_refused() {
    let w = &World::offline(HELM_4);
    let repo = w.repository();
    publish(w, &repo, &["1.0.0"]);
    repo.serve(
        "web-1.0.0.tgz",
        greeter(w, "web", "1.0.0", "swapped").package(),
    );
    ask_for(w, "1.0.0");
    w.bctl("template")
        .fails()
        .says("index says sha256:")
        .never_says("swapped");
    publish(w, &repo, &["1.0.0"]);
    assert_eq!(greetings(w), ["1.0.0"]);
}

#[test]
fn a_page_served_in_a_charts_place_is_not_remembered() {
    let w = &World::offline(HELM_4);
    let repo = w.repository();
    repo.serve("index.yaml", index_naming("web.tgz"));
    repo.serve("web.tgz", "<html>Down for maintenance</html>");
    ask_for(w, "1.0.0");
    w.bctl("template").fails().says("not a chart archive");
    w.bctl("lock").fails().says("not a chart archive");
    repo.serve("web.tgz", w.config_chart("web").package());
    assert_eq!(greetings(w), ["hello"]);
}

#[test]
fn a_download_over_the_limit_is_refused_at_once() {
    let w = &World::offline(HELM_4);
    let server = Server::start(|_, reply| {
        let endless = std::iter::repeat_with(|| Ok(vec![0; 1 << 20]));
        reply.stream(200, &[], endless)
    });
    w.define("repo", server.url());
    ask_for(w, "1.0.0");
    w.bctl("template").fails().says("limit of 100 MiB");
}

#[test]
fn a_wrong_name_or_version_is_explained() {
    let w = &World::offline(HELM_4);
    let repo = w.repository();
    publish(w, &repo, &["1.0.0", "1.1.0"]);
    ask_for(w, "3.0.0");
    w.bctl("template")
        .fails()
        .says("the newest are 1.1.0, 1.0.0");
    w.edit("blueprint.yaml", "name: web, repo", "name: wbe, repo");
    w.bctl("template").fails().says("did you mean `web`?");
    ask_for(w, "newest");
    w.bctl("template")
        .fails()
        .says("`newest` is not a version or a range");
}
