//! A scripted model server on loopback.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

pub struct Server {
    pub url: String,
    /// The head and the body of each request.
    pub requests: Arc<Mutex<Vec<(String, Value)>>>,
}

/// A status line with any further headers, and a body. An empty status never answers, and `drop` hangs up.
pub type Response = (&'static str, Value);

pub fn said(content: impl ToString) -> Response {
    ("200 OK", json!({ "choices": [{ "message": { "content": content.to_string() }, "finish_reason": "stop" }] }))
}

impl Server {
    /// Gives `responses` in turn, and then the last one for ever.
    pub fn start(responses: Vec<Response>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = Arc::clone(&server.requests);
        std::thread::spawn(move || {
            let mut silent = Vec::new();
            for (turn, stream) in listener.incoming().enumerate() {
                let mut stream = BufReader::new(stream.unwrap());
                let head: Vec<String> =
                    stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
                let length =
                    head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
                let mut body = vec![0; length.unwrap_or(0)];
                stream.read_exact(&mut body).unwrap();
                requests.lock().unwrap().push((head.join("\n"), serde_json::from_slice(&body).unwrap_or_default()));
                match &responses[turn.min(responses.len() - 1)] {
                    ("", _) => silent.push(stream),
                    ("drop", _) => {}
                    (status, body) => write!(
                        stream.get_mut(),
                        "HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
                        body.to_string().len()
                    )
                    .unwrap(),
                }
            }
        });
        server
    }

    pub fn prompts(&self) -> Vec<String> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .map(|(_, body)| body["messages"][0]["content"].as_str().unwrap_or("").to_owned())
            .collect()
    }
}
