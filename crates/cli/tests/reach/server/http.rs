//! The shop over HTTP, with every check but the one that its mode names.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use super::Shop;

pub(super) fn serve(shop: &Shop, port: &str) {
    let host = if shop.mode == "every interface" { "0.0.0.0" } else { "127.0.0.1" };
    for stream in TcpListener::bind(format!("{host}:{port}")).unwrap().incoming() {
        let _ = respond(shop, port, &stream.unwrap());
    }
}

fn respond(shop: &Shop, port: &str, mut stream: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let header = |line: String| {
        line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
    };
    let headers: HashMap<_, _> = lines.filter_map(header).collect();
    let length = headers.get("content-length").and_then(|length| length.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;

    let host = shop.mode == "any host" || headers.get("host") == Some(&format!("127.0.0.1:{port}"));
    let origin = headers.get("origin").is_none_or(|origin| match &*shop.mode {
        "origin by prefix" => origin.starts_with("http://localhost"),
        _ => origin == "http://localhost",
    });
    let token = match headers.get("authorization") {
        None => shop.mode == "optional token",
        Some(given) => {
            shop.mode == "any token"
                || *given == format!("Bearer {}", std::env::var("TOKEN").unwrap())
        }
    };
    let (status, reply) = match () {
        () if !(host && origin && token) => (403, String::new()),
        () if body.is_empty() => (405, String::new()),
        () => shop.answer(&body).map_or((202, String::new()), |reply| (200, reply.to_string())),
    };
    let head = "Content-Type: application/json\r\nConnection: close";
    write!(
        stream,
        "HTTP/1.1 {status} X\r\n{head}\r\nContent-Length: {}\r\n\r\n{reply}",
        reply.len()
    )
}
