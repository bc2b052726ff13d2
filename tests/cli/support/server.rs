//! A loopback HTTP server with a thread per request, so a handler may stall or hang up.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

/// The answer to one request. Dropping it unfinished breaks the connection.
pub struct Reply(TcpStream, Arc<AtomicUsize>);

impl Reply {
    pub fn send(mut self, status: u16, headers: &[(&str, &str)], body: &[u8]) -> io::Result<()> {
        let length = body.len().to_string();
        self.head(status, headers, ("content-length", &length))?;
        self.write(body)
    }

    /// Sends each chunk as soon as it comes.
    pub fn stream(
        mut self,
        status: u16,
        headers: &[(&str, &str)],
        chunks: impl Iterator<Item = io::Result<Vec<u8>>>,
    ) -> io::Result<()> {
        self.head(status, headers, ("transfer-encoding", "chunked"))?;
        for chunk in chunks {
            let chunk = chunk?;
            if !chunk.is_empty() {
                let size = format!("{:x}\r\n", chunk.len());
                self.write(&[size.as_bytes(), &chunk, b"\r\n"].concat())?;
            }
        }
        self.write(b"0\r\n\r\n")
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.1.fetch_add(bytes.len(), Ordering::SeqCst);
        self.0.write_all(bytes)
    }

    fn head(
        &mut self,
        status: u16,
        headers: &[(&str, &str)],
        framing: (&str, &str),
    ) -> io::Result<()> {
        let mut head = format!("HTTP/1.1 {status} \r\nconnection: close\r\n");
        for (name, value) in headers.iter().chain([&framing]) {
            head += &format!("{name}: {value}\r\n");
        }
        self.write(format!("{head}\r\n").as_bytes())
    }
}

/// Stops listening when dropped.
pub struct Server {
    address: SocketAddr,
    log: Arc<Mutex<Vec<String>>>,
    stopped: Arc<AtomicBool>,
    bytes_sent: Arc<AtomicUsize>,
}

impl Server {
    pub fn start(
        handle: impl Fn(Request, Reply) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            address: listener.local_addr().unwrap(),
            log: Arc::default(),
            stopped: Arc::default(),
            bytes_sent: Arc::default(),
        };
        let (log, stopped) = (server.log.clone(), server.stopped.clone());
        let bytes_sent = server.bytes_sent.clone();
        let serve = Arc::new(move |stream: TcpStream| {
            stream.set_nodelay(true)?;
            let request = read_request(&stream)?;
            let line = format!("{} {}", request.method, request.path);
            log.lock().unwrap().push(line);
            handle(request, Reply(stream, bytes_sent.clone()))
        });
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if stopped.load(Ordering::SeqCst) {
                    break;
                }
                let serve = serve.clone();
                thread::spawn(move || serve(stream));
            }
        });
        server
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Since the last call.
    pub fn take_bytes_sent(&self) -> usize {
        self.bytes_sent.swap(0, Ordering::SeqCst)
    }

    /// Each request since the last call, as `GET /path?query`.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}

fn read_request(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    // A client that tries TLS first would wait for ever for an answer to its greeting.
    if !reader
        .fill_buf()?
        .first()
        .is_some_and(u8::is_ascii_uppercase)
    {
        let mut stream = stream;
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")?;
        return Err(io::ErrorKind::InvalidData.into());
    }
    parse_request(reader)
}

pub(super) fn parse_request(mut reader: impl BufRead) -> io::Result<Request> {
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let first = lines.next().unwrap_or_default();
    let mut words = first.split(' ').map(str::to_owned);
    let headers: BTreeMap<_, _> = lines
        .map_while(|line| {
            let (name, value) = line.split_once(':')?;
            Some((name.to_lowercase(), value.trim().to_owned()))
        })
        .collect();
    let length = headers.get("content-length");
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    Ok(Request {
        method: words.next().unwrap_or_default(),
        path: words.next().unwrap_or_default(),
        headers,
        body,
    })
}
