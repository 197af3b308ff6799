//! Just enough of DNS (RFC 1035) to read a question and to answer it.

use std::net::Ipv4Addr;

const HEADER: usize = 12;
const TYPE_A: [u8; 2] = [0, 1];
const REFUSED: u8 = 5;

pub(super) struct Question<'a> {
    pub(super) name: String,
    /// The header and the question, which an answer repeats.
    start: &'a [u8],
}

impl<'a> Question<'a> {
    pub(super) fn parse(packet: &'a [u8]) -> Option<Self> {
        let mut labels = Vec::new();
        let mut at = HEADER;
        while let length @ 1.. = usize::from(*packet.get(at)?) {
            labels.push(String::from_utf8_lossy(packet.get(at + 1..=at + length)?));
            at += 1 + length;
        }
        // The name's end, the type and the class.
        Some(Self { name: labels.join("."), start: packet.get(..at + 5)? })
    }

    /// With no address it is refused. Only a question for an IPv4 address gets a record.
    pub(super) fn answer(&self, address: Option<Ipv4Addr>) -> Vec<u8> {
        let record = address.filter(|_| self.start[self.start.len() - 4..][..2] == TYPE_A);
        let code = if address.is_some() { 0 } else { REFUSED };
        let mut packet = self.start.to_vec();
        let flags_and_counts = [0x81, 0x80 | code, 0, 1, 0, record.is_some().into(), 0, 0, 0, 0];
        packet[2..HEADER].copy_from_slice(&flags_and_counts);
        if let Some(address) = record {
            // The question's name, type A, class IN, no time to live, and four bytes.
            packet.extend([0xc0, HEADER as u8, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4]);
            packet.extend(address.octets());
        }
        packet
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] = b"\x12\x34\x01\0\0\x01\0\0\0\0\0\0\x01a\x07invalid\0\0\x01\0\x01";

    #[test]
    fn a_question_gets_its_address_under_its_own_id() {
        let question = Question::parse(QUERY).unwrap();
        assert_eq!(question.name, "a.invalid");
        let answer = question.answer(Some(Ipv4Addr::new(192, 0, 2, 1)));
        assert_eq!(answer[..8], *b"\x12\x34\x81\x80\0\x01\0\x01");
        assert!(answer.ends_with(&[0, 4, 192, 0, 2, 1]));
        assert_eq!(question.answer(None)[3] & 0xf, REFUSED);
    }

    #[test]
    fn a_packet_that_is_cut_short_is_no_question() {
        for length in 0..QUERY.len() {
            assert!(Question::parse(&QUERY[..length]).is_none());
        }
    }
}
