//! Reads a transcript's lines and expressions.

use crate::notation::Term;

#[derive(Clone)]
pub enum Expression {
    Value(Term),
    Name(String),
    /// With an empty name, a structure.
    Call(String, Labelled),
    List(Vec<Expression>),
    /// `[item for name in list]`
    Each(Box<Expression>, String, Box<Expression>),
    /// `value.path`
    Part(Box<Expression>, String),
    /// `value{path=other}`
    Changed(Box<Expression>, Labelled),
    Operator(&'static str, Box<Expression>, Box<Expression>),
}

pub type Labelled = Vec<(String, Expression)>;

pub enum Statement {
    Remark,
    Compartments(Vec<String>),
    Case(String),
    Rule(Vec<String>),
    Boot(Expression),
    Show(Expression),
    Let(String, Expression),
    Define(String, Vec<String>, Expression),
    Setup(String, Vec<Expression>),
    Given(Vec<Expression>),
    /// A frame, once for each value of each loop's name.
    Input(Vec<(String, Expression)>, Expression),
    Output,
}

/// A line, with the indented lines that continue it.
pub struct Line {
    pub number: usize,
    pub text: String,
    pub statement: Statement,
}

/// An error comes with its line's number.
pub fn lines(text: &str) -> Result<Vec<Line>, (usize, String)> {
    let mut joined: Vec<(usize, String)> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        match joined.last_mut() {
            Some((_, last)) if line.starts_with(' ') => *last += &format!("\n{line}"),
            _ => joined.push((number, line.into())),
        }
    }
    let parse = |(number, text): (usize, String)| {
        let statement = Parser(&text).statement().map_err(|error| (number, error))?;
        Ok(Line { number, text, statement })
    };
    joined.into_iter().map(parse).collect()
}

type Parsed<T> = Result<T, String>;

/// What is left to read.
#[derive(Clone, Copy)]
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn statement(mut self) -> Parsed<Statement> {
        let (keyword, rest) = self.0.split_once(' ').unwrap_or((self.0, ""));
        let words = || rest.split_whitespace().map(String::from).collect();
        if !matches!(keyword, "for" | ">") {
            self.0 = rest;
        }
        let statement = match keyword {
            "" | "#" => return Ok(Statement::Remark),
            "<" => return Ok(Statement::Output),
            "compartments" => return Ok(Statement::Compartments(words())),
            "case" => return Ok(Statement::Case(rest.into())),
            "rule" => return Ok(Statement::Rule(words())),
            "boot" => Statement::Boot(self.expression()?),
            "show" => Statement::Show(self.expression()?),
            "let" => {
                let name = self.name()?;
                let parameters = self.take("(").then(|| self.separated(")", Self::name));
                self.expect("=")?;
                match parameters.transpose()? {
                    Some(parameters) => Statement::Define(name, parameters, self.expression()?),
                    None => Statement::Let(name, self.expression()?),
                }
            }
            "setup" => {
                let name = self.name()?;
                self.expect("=")?;
                Statement::Setup(name, self.sequence()?)
            }
            "given" => Statement::Given(self.sequence()?),
            "for" | ">" => {
                let mut loops = Vec::new();
                while self.take("for ") {
                    loops.push(self.binding()?);
                }
                self.expect(">")?;
                Statement::Input(loops, self.expression()?)
            }
            _ => return Err(format!("no line begins with `{keyword}`")),
        };
        if self.0.trim().is_empty() { Ok(statement) } else { Err(self.wanted("the line's end")) }
    }

    fn sequence(&mut self) -> Parsed<Vec<Expression>> {
        let mut all = vec![self.expression()?];
        while self.take(",") {
            all.push(self.expression()?);
        }
        Ok(all)
    }

    fn binding(&mut self) -> Parsed<(String, Expression)> {
        let name = self.name()?;
        self.expect("in")?;
        Ok((name, self.expression()?))
    }

    fn expression(&mut self) -> Parsed<Expression> {
        self.operators(&[&[".."], &["+", "-"], &["*"]])
    }

    /// `levels` begins with the operators that bind least.
    fn operators(&mut self, levels: &[&[&'static str]]) -> Parsed<Expression> {
        let Some((level, tighter)) = levels.split_first() else { return self.suffixed() };
        let mut left = self.operators(tighter)?;
        while let Some(operator) = level.iter().find(|operator| self.take(operator)) {
            left = Expression::Operator(operator, left.into(), self.operators(tighter)?.into());
        }
        Ok(left)
    }

    fn suffixed(&mut self) -> Parsed<Expression> {
        let mut value = self.atom()?;
        loop {
            value = if self.take("{") {
                Expression::Changed(value.into(), self.separated("}", Self::labelled)?)
            } else if !self.0.starts_with("..") && self.take(".") {
                Expression::Part(value.into(), self.name()?)
            } else {
                return Ok(value);
            };
        }
    }

    fn atom(&mut self) -> Parsed<Expression> {
        if self.take("\"") {
            return Ok(Expression::Value(Term::Bytes(self.string()?)));
        } else if self.take("{") {
            return Ok(Expression::Call(String::new(), self.separated("}", Self::labelled)?));
        } else if self.take("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        } else if self.take("[") {
            let mut ahead = *self;
            if let Ok(item) = ahead.expression()
                && ahead.take("for ")
            {
                *self = ahead;
                let (name, list) = self.binding()?;
                return self.expect("]").map(|()| Expression::Each(item.into(), name, list.into()));
            }
            return Ok(Expression::List(self.separated("]", Self::expression)?));
        }
        let name = self.name()?;
        Ok(match name.replace('_', "").parse() {
            Ok(number) => Expression::Value(Term::Number(number)),
            _ if self.take("(") => Expression::Call(name, self.separated(")", Self::labelled)?),
            _ => Expression::Name(name),
        })
    }

    fn labelled(&mut self) -> Parsed<(String, Expression)> {
        let mut ahead = *self;
        let label = ahead.run(|it| it.is_ascii_alphanumeric() || "_.".contains(it));
        if !ahead.take("=") {
            return Ok((String::new(), self.expression()?));
        }
        *self = ahead;
        Ok((label.into(), self.expression()?))
    }

    fn separated<T>(&mut self, end: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The opening quote has been taken. `\0`, `\"` and `\xff` are the escapes.
    fn string(&mut self) -> Parsed<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            let (byte, length) = match self.0.as_bytes() {
                [b'"', ..] => break,
                [b'\\', b'0', ..] => (0, 2),
                [b'\\', b'"', ..] => (b'"', 2),
                [b'\\', b'x', high, low, ..] => {
                    (hex::decode([*high, *low]).map_err(|_| self.wanted("hex digits"))?[0], 4)
                }
                [byte, ..] if byte.is_ascii() && *byte != b'\\' => (*byte, 1),
                _ => return Err(self.wanted("a closing quote")),
            };
            bytes.push(byte);
            self.0 = &self.0[length..];
        }
        self.0 = &self.0[1..];
        Ok(bytes)
    }

    fn name(&mut self) -> Parsed<String> {
        match self.run(|it| it.is_ascii_alphanumeric() || it == '_') {
            "" => Err(self.wanted("a name or a value")),
            name => Ok(name.into()),
        }
    }

    fn run(&mut self, belongs: fn(char) -> bool) -> &'a str {
        let text = self.0.trim_start();
        self.0 = text.trim_start_matches(belongs);
        &text[..text.len() - self.0.len()]
    }

    fn take(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.take(token) { Ok(()) } else { Err(self.wanted(&format!("`{token}`"))) }
    }

    fn wanted(&self, what: &str) -> String {
        format!("expected {what} at `{:.20}`", self.0)
    }
}
