//! Handshakes, and servers that misuse the pipes.

use std::time::Duration;

use blastradius_client::{Ending, Handshake, MAX_MESSAGE_BYTES, StartError};
use serde_json::json;
use tokio::join;
use tokio::time::timeout;

use crate::fake::{pair, query, started, text};

#[tokio::test]
async fn a_started_client_knows_the_server_and_its_first_noise() {
    let (mut client, mut server) = pair();
    server.write(b"\n{\"method\": \"GET\", \"id\": 1}\nlistening\n").await;
    let (start, _) = join!(client.start(Handshake::Initialize), async {
        server.greet(json!({"logging": {}})).await;
        // It is never answered, and start-up does not wait for it.
        assert_eq!(server.expect("logging/setLevel").await["params"]["level"], "debug");
        server.answer("tools/list", json!({"tools": []})).await
    });
    start.unwrap();
    assert_eq!(client.identity().unwrap(), "fake 1.2");
    assert_eq!(client.instructions().unwrap(), "Be kind.");
    assert_eq!(client.noise().unwrap(), r#"{"method": "GET", "id": 1}"#);
}

#[tokio::test]
async fn the_other_handshake_is_worth_trying_only_if_the_server_answered() {
    for (handshake, method) in
        [(Handshake::Initialize, "initialize"), (Handshake::Discover, "server/discover")]
    {
        let (mut client, mut server) = pair();
        let error = json!({"code": -32601, "message": "Method not found"});
        let (start, ()) = join!(client.start(handshake), server.refuse(method, error));
        assert!(start.unwrap_err().other_handshake_may_work());
    }
    let (mut client, server) = pair();
    drop(server);
    let error = client.start(Handshake::Initialize).await.unwrap_err();
    assert!(matches!(error, StartError::Ended) && !error.other_handshake_may_work());
}

#[tokio::test]
async fn a_reply_that_is_not_strict_json_is_still_a_reply() {
    let deep = format!("{}\"deep\"{}", "[".repeat(500), "]".repeat(500));
    let cases: [(&[u8], Ending, &str); 6] = [
        (br#""cut \ud83d here""#, Ending::Ok, "cut \u{fffd} here"),
        (br#""\ude00\ud83d\ud83d\ude00\\ud83d""#, Ending::Ok, "\u{fffd}\u{fffd}😀\\\\ud83d"),
        (b"\"caf\xe9\"", Ending::Ok, "caf\u{fffd}"),
        (br#"[NaN, -Infinity, "a \" NaN"]"#, Ending::Ok, r#"["NaN","-Infinity","a \" NaN"]"#),
        (b"1e999", Ending::ProtocolError, "1e999"),
        (deep.as_bytes(), Ending::ProtocolError, "deep"),
    ];
    let (mut client, mut server) = started(json!({})).await;
    for (value, ending, seen) in cases {
        let (reply, ()) = join!(query(&mut client), async {
            let id = &server.expect("tools/call").await["id"];
            let start = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"structuredContent":"#);
            server.write(&[start.as_bytes(), value, b"}}\r\n"].concat()).await;
        });
        assert_eq!(reply.ending, ending);
        assert!(reply.structured.contains(seen) || reply.text.contains(seen), "{reply:?}");
    }
    assert_eq!(client.noise(), None);
}

#[tokio::test]
async fn a_message_over_the_cap_is_oversize() {
    let (mut client, mut server) = started(json!({})).await;
    let (reply, ()) = join!(query(&mut client), async {
        server.expect("tools/call").await;
        server.write(&vec![b'x'; MAX_MESSAGE_BYTES + 1]).await;
    });
    assert_eq!(reply.ending, Ending::Oversize);
    assert!(client.is_closed());
}

#[tokio::test]
async fn the_last_words_of_a_server_that_dies_are_kept() {
    let (mut client, mut server) = started(json!({})).await;
    let (reply, ()) = join!(query(&mut client), async move {
        server.expect("tools/call").await;
        server.log("dying").await;
    });
    assert_eq!(reply.ending, Ending::ConnectionLost);
    assert!(reply.aside.text.contains("dying"));
    assert_eq!(query(&mut client).await.ending, Ending::ConnectionLost);
}

#[tokio::test]
async fn a_flood_from_a_server_that_does_not_read_is_not_kept() {
    const PINGS: usize = 4000;
    let padding = "x".repeat(1000);
    let (mut client, mut server) = started(json!({})).await;
    let (reply, ()) = join!(query(&mut client), async {
        let call = server.expect("tools/call").await;
        for _ in 0..PINGS {
            server.send(json!({"id": padding, "method": "ping"})).await;
            server.log(&padding).await;
        }
        server.reply(&call, text("done")).await;
    });
    assert_eq!(reply.text, "done");
    assert!(reply.aside.cut && reply.aside.text.len() <= 1 << 20);

    let ((), answers) = join!(client.close(), async {
        let mut answers = 0;
        while server.input.next_line().await.unwrap().is_some() {
            answers += 1;
        }
        answers
    });
    assert!((1..PINGS / 3).contains(&answers), "{answers} answers were queued");
}

#[tokio::test]
async fn a_late_reply_to_a_dropped_call_is_not_taken_for_the_next() {
    let (mut client, mut server) = started(json!({})).await;
    assert!(timeout(Duration::from_millis(1), query(&mut client)).await.is_err());
    let (reply, _) = join!(query(&mut client), async {
        server.answer("tools/call", text("first")).await;
        server.answer("tools/call", text("second")).await
    });
    assert_eq!(reply.text, "second");
}
