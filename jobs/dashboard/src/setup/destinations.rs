//! Adding and testing destinations. Their addresses are secrets, and are never shown again.

use anyhow::{Context, Result, bail};
use maud::{Markup, html};
use soilflow_settings::Severity;
use soilflow_setup::{Address, Destination, Editor};

use super::endpoints::Done;
use super::form::Posted;
use super::inputs::{self, card, danger, form, labelled, options, primary, required, select, text};
use super::{Facts, Step};
use crate::words;

const CHANNELS: [(&str, &str); 3] = [("webhook", "Webhook"), ("slack", "Slack"), ("email", "Mail")];
/// By [`Severity`].
const HEARS: [&str; 3] = ["All alerts", "Warnings and critical alerts", "Critical alerts only"];

pub fn page(facts: &Facts) -> Markup {
    let password =
        |name: &str| html! { input type="password" name=(name) autocomplete="new-password"; };
    let new = html! {
        (required("Name of the destination", "name", "", "Such as office, or the person’s name."))
        (select("Reached by", "channel", "", options(CHANNELS, "webhook")))
        (inputs::severity("Hears of", HEARS, Severity::Info))
        div.whole data-when="channel=webhook channel=slack" {
            (text("Address", "url", "", "It starts with https://, and is not shown again. Slack calls it an incoming webhook."))
        }
        div data-when="channel=webhook" { (labelled("Bearer token", "Only if the receiver wants one.", password("token"))) }
        div.group data-when="channel=email" {
            (text("To", "to", "", "One or more mail addresses, with commas between them."))
            (text("From", "from", "", "The address that the mail server sends for."))
            (text("Mail server", "host", "", "Such as mail.example.org"))
            (text("Port", "port", "465", "465, or 587 for STARTTLS."))
            (text("User name", "user", "", "Only if the server wants one."))
            (labelled("Password", "It is kept in farm.toml, and not shown again.", password("password")))
        }
    };
    html! {
        @if !facts.destinations.is_empty() {
            (card(&words::counted(facts.destinations.len(), "destination"), html! {
                ul.rows { @for own in &facts.destinations { li { (row(own)) } } }
            }))
        }
        (card("Add a destination", form(new, primary("add-destination", "Add this destination"))))
    }
}

fn row(own: &Destination) -> Markup {
    let channel =
        CHANNELS.iter().find(|(name, _)| *name == own.channel).map(|(_, label)| label.to_string());
    let recipients = (!own.recipients.is_empty()).then(|| own.recipients.join(", "));
    let about =
        words::dotted([channel, recipients, Some(HEARS[own.severity as usize].to_lowercase())]);
    let question = format!("Remove the destination {}? It will be told of nothing more.", own.name);
    form(
        html! { (inputs::subject(&own.name, &own.version)) p.whole { b { (own.name) } " " span.muted { (about) } } },
        html! {
            button name="do" value="test-destination" { "Send a test" }
            (danger("remove-destination", "Remove", &question))
        },
    )
}

pub fn add(editor: &Editor, form: &Posted) -> Result<Done> {
    let url = || form.required("url", "its address").map(String::from);
    let address = match form.exact("channel") {
        "webhook" => Address::Webhook { url: url()?, token: form.owned("token") },
        "slack" => Address::Slack(url()?),
        "email" => {
            let to = form.required("to", "an address to send to")?.split([',', ';']).map(str::trim);
            let port = form
                .exact("port")
                .trim()
                .parse()
                .ok()
                .context("the port is a number such as 465")?;
            Address::Email {
                to: to.filter(|own| !own.is_empty()).map(String::from).collect(),
                from: form.required("from", "the sender’s address")?.into(),
                server: (form.required("host", "the mail server")?.into(), port),
                login: form.owned("user").map(|user| (user, form.exact("password").into())),
            }
        }
        _ => bail!("choose how it is reached"),
    };
    let name = form.required("name", "the destination a name")?;
    editor.add_destination(name, &address, form.severity())?;
    Done::then(format!("Added {name}. Send it a test, to be sure."), Step::Destinations.address())
}

pub fn test(editor: &Editor, form: &Posted, home: &str) -> Result<Done> {
    editor.test_destination(form.exact("subject"), home)?;
    Done::here("The test was delivered.")
}

pub fn remove(editor: &Editor, form: &Posted) -> Result<Done> {
    let name = form.exact("subject");
    editor.remove_destination(name, &form.version())?;
    Done::then(format!("Removed the destination {name}."), Step::Destinations.address())
}
