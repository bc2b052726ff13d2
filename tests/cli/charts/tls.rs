//! TLS in front of a loopback server, with a private authority, for clients that have a certificate.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use crate::support::{Server, World};

pub struct Gateway {
    pub url: String,
}

impl Gateway {
    /// Writes `ca.crt`, `client.crt` and `client.key` in the working folder.
    pub fn start(w: &World, behind: &Server) -> Self {
        let config = Arc::new(configure(w));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let behind = behind.url().replace("http://", "");
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let connection = ServerConnection::new(config.clone()).unwrap();
                // A client that refuses the certificate ends the exchange, and says so itself.
                let _ = relay(StreamOwned::new(connection, client), &behind);
            }
        });
        Gateway { url }
    }
}

fn configure(w: &World) -> ServerConfig {
    let mut authority = CertificateParams::new([]).unwrap();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let issue = |name: &str| {
        let key = KeyPair::generate().unwrap();
        let subject = CertificateParams::new([name.to_owned()]).unwrap();
        (subject.signed_by(&key, &authority).unwrap(), key)
    };
    let ((server, server_key), (client, client_key)) = (issue("127.0.0.1"), issue("client"));
    w.write("ca.crt", &authority.pem());
    w.write("client.crt", &client.pem());
    w.write("client.key", &client_key.serialize_pem());

    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    let key = PrivateKeyDer::try_from(server_key.serialize_der()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.build().unwrap())
        .with_single_cert(vec![server.der().clone()], key)
        .unwrap()
}

/// Passes on one request that has no body, and its answer.
fn relay(mut client: StreamOwned<ServerConnection, TcpStream>, behind: &str) -> io::Result<()> {
    let mut head = String::new();
    let mut reader = BufReader::new(&mut client);
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let mut server = TcpStream::connect(behind)?;
    server.write_all(head.as_bytes())?;
    io::copy(&mut server, &mut client)?;
    client.conn.send_close_notify();
    client.flush()
}
