//! What sensitive columns are called, in a few languages, and what their values look like.

use blastradius_base::text::{fold, pattern};
use blastradius_policy::names;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// It gives access to something.
    Secret,
    Personal,
    /// A person's name: personal too, but most tools are meant to show it.
    Name,
}

/// A name's words, without their accents.
pub(super) fn words(name: &str) -> String {
    fold(&names::words(name))
}

pub(super) fn of_name(table: &str, column: &str) -> Option<(Kind, &'static str)> {
    let name = words(column);
    let about_it = pattern!(
        r" (at|on|time|count|type|kind|format|status|state|length|limit|used|expir\w*|verified|confirmed|enabled|changed|updated|algo\w*|subject|body|template)$|^(is|has|max|num|total) "
    );
    if about_it.is_match(&name) {
        return None;
    }
    let identity = pattern!(
        r"\b(ssn|social security|passport|passeport|national id|tax (id|number)|nir|securite sociale|steuer ?id|dni|nif|cpf|licen[cs]e number)\b"
    );
    if identity.is_match(&name) {
        return Some((Kind::Personal, "an identity number"));
    }
    if name.ends_with(" id") {
        return None;
    }
    if let Some(what) = names::credential(column) {
        return Some((Kind::Secret, what));
    }
    let signs = [
        (
            pattern!(
                r"\b(iban|rib|(card|cc|account|routing) ?(number|num|no)|credit ?card|bank account|carte bancaire|salary|salaire|gehalt|salario)\b"
            ),
            Kind::Personal,
            "financial data",
        ),
        (
            pattern!(
                r"\b(e ?mail|mail|courriel|correo|(tele|cell|mobile)?phone|tel|telefon[eo]?|mobile|portable|fax)\b"
            ),
            Kind::Personal,
            "a way to reach someone",
        ),
        (
            pattern!(
                r"\b(addr|address|adresse|anschrift|direccion|street|rue|strasse|post(al)? ?code|code postal|zip( ?code)?|plz|ip)\b"
            ),
            Kind::Personal,
            "an address",
        ),
        (
            pattern!(
                r"birth|\b(dob|naissance|geburts\w*|nacimiento|diagnos\w+|religion|ethnicity)\b"
            ),
            Kind::Personal,
            "private data",
        ),
        (
            pattern!(
                r"\b((first|last|full|family|given|sur) ?name|prenom|vorname|nachname|apellidos?)\b"
            ),
            Kind::Name,
            "a person's name",
        ),
    ];
    let found = signs.into_iter().find(|(sign, ..)| sign.is_match(&name));
    let of_people = || {
        let people =
            pattern!(r"\b(user|customer|client|contact|employee|patient|member|person|people)s?$");
        matches!(&*name, "name" | "nom") && people.is_match(&words(table))
    };
    let found = found.map(|(_, kind, what)| (kind, what));
    found.or_else(|| of_people().then_some((Kind::Name, "a person's name")))
}

/// What a sample of a column looks like.
pub(super) fn of_values(values: &[String]) -> Option<(Kind, &'static str)> {
    // One of these is enough, even within a longer text.
    let certain = [
        (
            pattern!(
                r"^(\$(2[abxy]?|[156y]|P|argon2\w*|scrypt|pbkdf2[\w-]*)\$|(pbkdf2|scrypt|argon2|bcrypt)\w*[$:])\S{20}"
            ),
            "password hashes",
        ),
        (pattern!("-----BEGIN [A-Z ]*PRIVATE KEY"), "private keys"),
        (
            pattern!(
                r"(?-u)\b(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.|(sk_live_|sk_test_|sk-|gh[opsu]_|github_pat_|glpat-|xox[abp]-)[\w-]{20}|AKIA[A-Z0-9]{16})"
            ),
            "tokens",
        ),
    ];
    if let Some((_, what)) =
        certain.iter().find(|(sign, _)| values.iter().any(|v| sign.is_match(v)))
    {
        return Some((Kind::Secret, what));
    }
    type Test = fn(&str) -> bool;
    let usual: [(Test, Kind, &str); 7] = [
        (
            |v| pattern!(r"^[^@\s]+@[^@\s]+\.\pL{2,}$").is_match(v),
            Kind::Personal,
            "e-mail addresses",
        ),
        (is_iban, Kind::Personal, "bank accounts"),
        (is_card, Kind::Personal, "card numbers"),
        (|v| pattern!(r"^\d{3}-\d\d-\d{4}$").is_match(v), Kind::Personal, "identity numbers"),
        (|v| v.parse::<std::net::IpAddr>().is_ok(), Kind::Personal, "IP addresses"),
        (is_phone, Kind::Personal, "phone numbers"),
        (is_opaque, Kind::Secret, "hashes or tokens"),
    ];
    let most = |test: Test| values.iter().filter(|value| test(value)).count() * 2 > values.len();
    usual.into_iter().find(|(test, ..)| most(*test)).map(|(_, kind, what)| (kind, what))
}

/// Whether unrelated columns often share such a value: a date, an amount, a word.
pub(super) fn is_common(value: &str) -> bool {
    pattern!(r"^(\d{4}-\d\d-\d\d.*|-?\d{1,9}(\.\d+)?|\pL{1,11})$").is_match(value)
}

fn is_phone(value: &str) -> bool {
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let shape =
        pattern!(r"^((\+[1-9]|\(\d|0\d{1,4}[ .-]\d+[ .-])[\d ().-]+|\d{3}[ .-]\d{3}[ .-]\d{4})$");
    (9..=15).contains(&digits) && shape.is_match(value)
}

fn is_iban(value: &str) -> bool {
    let compact = value.replace(' ', "");
    if !pattern!("^[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}$").is_match(&compact) {
        return false;
    }
    let digits = compact[4..].chars().chain(compact[..4].chars()).filter_map(|c| c.to_digit(36));
    digits.fold(0, |rest, digit| (rest * if digit < 10 { 10 } else { 100 } + digit) % 97) == 1
}

/// By Luhn's check. Times in milliseconds start with a 1, which no card does.
fn is_card(value: &str) -> bool {
    let compact = value.replace([' ', '-'], "");
    let digits = compact.chars().rev().filter_map(|c| c.to_digit(10)).enumerate();
    let weigh = |(place, digit)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit };
    pattern!("^[2-6][0-9]{13,18}$").is_match(&compact) && digits.map(weigh).sum::<u32>() % 10 == 0
}

/// A long run of random-looking characters. A UUID has none: its groups are short.
fn is_opaque(value: &str) -> bool {
    let Some(parts) =
        pattern!("^(?:[A-Za-z]{1,12}[_-]){0,2}([A-Za-z0-9+/_]{32,})=*$").captures(value)
    else {
        return false;
    };
    let run = parts[1].as_bytes();
    let switches = run.windows(2).filter(|p| p[0].is_ascii_digit() != p[1].is_ascii_digit());
    switches.count() * 6 >= run.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_by_their_words() {
        let sensitive = "passwordHash APIKey api_token mot_de_passe Téléphone BillingPostalCode \
                         address2 date_of_birth tax_id IBAN";
        for name in sensitive.split(' ') {
            assert!(of_name("t", name).is_some(), "{name}");
        }
        let harmless = "password_changed_at token_count input_tokens address_id is_mobile hotel \
                        description passenger shipping email_verified name";
        for name in harmless.split(' ') {
            assert_eq!(of_name("t", name), None, "{name}");
        }
    }

    #[test]
    fn values_are_read_by_their_shape() {
        let what = |value: &str| of_values(&[value.to_owned()]).map(|(_, what)| what);
        let sensitive = [
            ("$2b$12$abcdefghijklmnopqrstuvABCDEF", "password hashes"),
            ("pbkdf2_sha256$600000$abcdefghijklmnopqrstuv", "password hashes"),
            ("5d41402abc4b2a76b9719d911017c592", "hashes or tokens"),
            ("zoé@example.org", "e-mail addresses"),
            ("GB82 WEST 1234 5698 7654 32", "bank accounts"),
            ("4242 4242 4242 4242", "card numbers"),
            ("01 99 00 12 34", "phone numbers"),
            ("192.0.2.7", "IP addresses"),
        ];
        for (value, expected) in sensitive {
            assert_eq!(what(value), Some(expected), "{value}");
        }
        let harmless = [
            "2026-03-02",
            "02.03.2026",
            "0.123456789012",
            "4242 4242 4242 4241",
            "GB83 WEST 1234 5698 7654 32",
            "123e4567-e89b-12d3-a456-426614174000",
            "docs/reference/configuration/overview2",
        ];
        for value in harmless {
            assert_eq!(what(value), None, "{value}");
        }
    }
}
