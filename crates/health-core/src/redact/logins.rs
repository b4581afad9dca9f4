//! Finds the password in a connection string, and after a one-letter flag on a command line.

/// Programs, and servers named after them, whose password follows this flag.
const PASSWORD_FLAGS: [(&str, &str); 8] = [
    ("mysql", "-p"),
    ("maria", "-p"),
    ("mongo", "-p"),
    ("sshpass", "-p"),
    ("login", "-p"),
    ("redis", "-a"),
    ("valkey", "-a"),
    ("sqlcmd", "-P"),
];
/// Go programs spell long flags with one dash.
const LONG_FLAGS: [&str; 6] =
    ["-password", "-profile", "-protocol", "-project", "-address", "-addr"];

/// The `user:password` of a URL, or of a Go DSN such as `user:password@tcp(host)/db`. People leave
/// `/`, `?`, `#` and `@` in a password unescaped, so it ends at the last `@`.
pub(super) fn in_address(address: &str) -> Option<&str> {
    let address = address.split_whitespace().find(|word| word.contains('@'))?;
    let Some((scheme, rest)) = address.split_once("://") else {
        let (login, place) = address.rsplit_once('@')?;
        let is_dsn = ["tcp(", "tcp4(", "tcp6(", "unix(", "cloudsql(", "/"]
            .iter()
            .any(|it| place.starts_with(it));
        return Some(login).filter(|login| is_dsn && login.contains(':'));
    };
    let authority = rest.split(['/', '?', '#']).next()?;
    if let Some((login, _)) = authority.rsplit_once('@').filter(|_| rest.matches('@').count() == 1)
    {
        return Some(login);
    }
    // In `http://host:8080/@scope` there is no login.
    let (user, after) = authority.split_once(':')?;
    let is_port = !after.is_empty() && after.bytes().all(|byte| byte.is_ascii_digit());
    let is_web = scheme.ends_with("http") || scheme.ends_with("https");
    rest.rsplit_once('@')
        .map(|(login, _)| login)
        .filter(|_| !(user.starts_with('[') || is_port && is_web))
}

/// The passwords in `mysql -pPASSWORD`, `redis-cli -a PASSWORD` and the like. To other programs
/// `-p` means a port or a package, unless it comes with a user.
pub(super) fn after_flags<'a>(words: &[&'a str]) -> Vec<&'a str> {
    // Most command lines have no such flag, and a hook may read hundreds of them.
    if !words.iter().any(|word| PASSWORD_FLAGS.iter().any(|(_, flag)| word.starts_with(flag))) {
        return Vec::new();
    }
    let mut flags = Vec::new();
    let mut passwords = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let attached = flags.iter().find_map(|flag: &&str| word.strip_prefix(*flag));
        if let Some(attached) =
            attached.filter(|_| !LONG_FLAGS.contains(&word.split('=').next().unwrap_or(word)))
        {
            let next = words.get(index + 1).filter(|next| !next.starts_with('-'));
            let value = if attached.is_empty() { next.copied() } else { Some(attached) };
            let is_port = |value: &&str| {
                value.contains(':')
                    && value.bytes().all(|b| b.is_ascii_digit() || b".:".contains(&b))
            };
            passwords.extend(
                value.filter(|value| !is_port(value) && !value.starts_with(['/', '~', '$'])),
            );
        }
        let name = word.to_ascii_lowercase();
        flags.extend(
            PASSWORD_FLAGS.iter().filter(|(program, _)| name.contains(program)).map(|it| it.1),
        );
        if matches!(*word, "--user" | "--username")
            || (*word == "-u"
                && !words.get(index + 1).is_some_and(|it| it.contains(['.', '/', '-'])))
        {
            flags.push("-p");
        }
        flags.dedup();
        flags.truncate(PASSWORD_FLAGS.len());
    }
    passwords
}
