//! What a name suggests. These are guesses, and a person reviews each.

/// What an application calls those whose data it keeps apart, the likeliest first.
pub(super) const TENANTS: [&str; 8] =
    ["tenant", "organization", "organisation", "org", "workspace", "team", "company", "account"];

/// These count inside a longer word too, as in `userpasswd`.
const IN_PASSWORDS: [&str; 5] = ["password", "passwd", "passphrase", "passcode", "passwort"];
const PASSWORDS: &str =
    "pass,pwd,pw,salt,pin,mdp,mot de passe,kennwort,contrasena,contraseña,senha";
const TOKENS: &str = "credential,credentials,jeton,otp,totp,cvv,cvc,cookie,apikey,api key,\
    privatekey,private key,accesskey,access key,secretkey,sessionkey,session key,signingkey,\
    signing key,encryptionkey,encryption key,licensekey,license key,licencekey,licence key,\
    access code,recovery code,recovery codes,backup code,backup codes,reset code,reset codes";
/// They give no access, but are as bad to lose.
const NUMBERS: &str = "iban,ssn,passport,card number,account number,social security";

/// A last word that makes a name a fact about a secret, and not the secret.
const FACTS: &str = "at,on,id,time,count,type,kind,format,status,length,limit,used,enabled,\
    expires,expiry,expiration,changed,updated,algorithm";

/// `apiKey2` and `API_KEY` as `api key`.
pub fn words(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut spaced = String::new();
    for (place, letter) in letters.iter().enumerate() {
        let follows_small = place > 0 && letters[place - 1].is_lowercase();
        let starts_word = letters.get(place + 1).is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase() && (follows_small || starts_word) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphabetic() { *letter } else { ' ' });
    }
    spaced.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The words of a table's name, as a column that refers to it would have them.
pub(super) fn singular(table: &str) -> String {
    let words = words(table);
    let endings =
        [("ies", "y"), ("sses", "ss"), ("xes", "x"), ("ches", "ch"), ("ss", "ss"), ("s", "")];
    let replace =
        |(plural, one): (&str, &str)| Some(format!("{}{one}", words.strip_suffix(plural)?));
    endings.into_iter().find_map(replace).unwrap_or(words)
}

/// `team` for `team_id` or `teamId`.
pub(super) fn referent(column: &str) -> Option<String> {
    let words = words(column);
    [" id", " uuid"].iter().find_map(|end| words.strip_suffix(end)).map(str::to_owned)
}

fn has_phrase(words: &str, phrases: &str) -> bool {
    let words = format!(" {words} ");
    phrases.split(',').any(|phrase| words.contains(&format!(" {phrase} ")))
}

fn ends_in(words: &str, phrases: &str) -> bool {
    let words = format!(" {words}");
    phrases.split(',').any(|phrase| words.ends_with(&format!(" {phrase}")))
}

fn is_fact(words: &str) -> bool {
    ends_in(words, FACTS) || ["is ", "has "].iter().any(|start| words.starts_with(start))
}

/// What a column seems to hold, if that gives access to something.
pub fn credential(column: &str) -> Option<&'static str> {
    let words = words(column);
    let ends_a_word = |end: &str| words.split(' ').any(|word| word.ends_with(end));
    if is_fact(&words) {
        None
    } else if IN_PASSWORDS.iter().any(|part| words.contains(part)) || has_phrase(&words, PASSWORDS)
    {
        Some("a password")
    } else {
        let is_token = ends_a_word("token") || ends_a_word("secret") || has_phrase(&words, TOKENS);
        is_token.then_some("a token or a key")
    }
}

pub(super) fn is_secret_column(name: &str) -> bool {
    let words = words(name);
    credential(name).is_some() || (!is_fact(&words) && has_phrase(&words, NUMBERS))
}

pub fn is_secret_table(name: &str) -> bool {
    ends_in(&singular(name), "secret,credential,password,api key,apikey,token,vault")
}

pub(super) fn is_backup(name: &str) -> bool {
    let words = words(name);
    words.contains(' ') && has_phrase(&words, "backup,bak,bkp,copy,old,tmp,temp")
}

/// Whether the table holds those who sign in, who often belong to a tenant through another table.
pub(super) fn is_of_people(table: &str) -> bool {
    ends_in(&singular(table), "user,member")
}

/// Whether the column can refer to a row of any table.
pub(super) fn refers_to_anything(column: &str) -> bool {
    let is_vague = |thing: String| ends_in(&thing, "entity,object,resource,record,subject,target");
    referent(column).is_some_and(is_vague)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_known_without_a_break_between_its_words() {
        for name in ["userpasswd", "adminpasscode", "signingkey", "licensekey", "reset_codes"] {
            assert!(credential(name).is_some(), "{name}");
        }
        assert_eq!(credential("passenger"), None);
    }
}
