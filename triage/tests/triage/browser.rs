//! A headless Chromium, driven through its DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use layerfuzz_core::process::Supervised;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Chromium reads commands from descriptor 3 and answers on 4. No host name resolves.
const LAUNCH: &str = "exec chromium --headless --no-sandbox --disable-gpu --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --disable-quic \
    --disable-dev-shm-usage '--host-resolver-rules=MAP * ~NOTFOUND' --remote-debugging-pipe \
    --user-data-dir=\"$0\" 3<&0 4>&1 >/dev/null 2>&1";
/// Only a safeguard against a page that never loads.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Browser {
    chromium: Supervised,
    answers: BufReader<ChildStdout>,
    session: Value,
    commands: u64,
    _profile: TempDir,
}

impl Browser {
    /// Opens `report.html` in `folder`, with a query or a fragment after it.
    pub fn open(folder: &Path, tail: &str) -> Self {
        let (profile, mut command) = (tempfile::tempdir().unwrap(), Command::new("sh"));
        command
            .args(["-c", LAUNCH])
            .arg(profile.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut chromium = Supervised::spawn(&mut command, None).unwrap();
        let answers = BufReader::new(chromium.child.stdout.take().unwrap());
        let mut browser =
            Self { chromium, answers, session: Value::Null, commands: 0, _profile: profile };
        let permissions = ["clipboardReadWrite", "clipboardSanitizedWrite"];
        browser.send("Browser.grantPermissions", json!({"permissions": permissions}));
        let target = browser.send("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = browser.send("Target.attachToTarget", attach)["sessionId"].take();
        browser.send("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        browser.set_width(1280);
        browser.visit(&folder.join("report.html"), tail);
        browser
    }

    pub fn visit(&mut self, file: &Path, tail: &str) {
        for url in ["about:blank".to_owned(), format!("file://{}{tail}", file.display())] {
            self.navigate("Page.navigate", json!({"url": url}));
        }
    }

    pub fn reload(&mut self) {
        self.navigate("Page.reload", json!({}));
    }

    /// Goes back by this many entries of the history, to another page.
    pub fn go_back(&mut self, entries: u64) {
        let history = self.send("Page.getNavigationHistory", json!({}));
        let entry =
            &history["entries"][(history["currentIndex"].as_u64().unwrap() - entries) as usize];
        self.navigate("Page.navigateToHistoryEntry", json!({"entryId": entry["id"]}));
    }

    pub fn set_width(&mut self, width: u32) {
        let metrics =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.send("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// With the mouse, so the element must be visible.
    pub fn click(&mut self, selector: &str) {
        let script = format!(
            "(it => (it.scrollIntoView({{block: 'center'}}), it.getClientRects()[0].toJSON()))\
             (document.querySelector({selector:?}))"
        );
        let area = self.eval(&script);
        let [x, y] = ["x", "y"].map(|axis| area[axis].as_f64().unwrap() + 5.0);
        for event in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": event, "x": x, "y": y, "button": "left", "clickCount": 1});
            self.send("Input.dispatchMouseEvent", event);
        }
    }

    pub fn press_tab(&mut self) {
        for event in ["keyDown", "keyUp"] {
            let key = json!({"type": event, "key": "Tab", "windowsVirtualKeyCode": 9});
            self.send("Input.dispatchKeyEvent", key);
        }
    }

    pub fn search(&mut self, text: &str) {
        self.eval("(it => (it.focus(), it.select()))(document.querySelector('[name=text]'))");
        self.send("Input.insertText", json!({"text": text}));
    }

    pub fn eval(&mut self, script: &str) -> Value {
        let mut answer = self.try_eval(script);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer:#}");
        answer["result"]["value"].take()
    }

    /// A property of each visible element that matches.
    pub fn visible(&mut self, selector: &str, property: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        let script = format!("{all}.filter(it => it.checkVisibility()).map(it => it.{property})");
        serde_json::from_value(self.eval(&script)).unwrap()
    }

    pub fn wait_until(&mut self, condition: &str) {
        let deadline = Instant::now() + PATIENCE;
        while self.try_eval(condition)["result"]["value"] != true {
            assert!(Instant::now() < deadline, "never true: {condition}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn try_eval(&mut self, script: &str) -> Value {
        self.send(
            "Runtime.evaluate",
            json!({"expression": script, "returnByValue": true, "awaitPromise": true}),
        )
    }

    fn navigate(&mut self, method: &str, parameters: Value) {
        // A page that comes back from the browser's cache still has its variables.
        self.eval(
            "window.isLeaving = true; addEventListener('pageshow', () => window.isLeaving = false)",
        );
        self.send(method, parameters);
        self.wait_until("!window.isLeaving && document.readyState == 'complete'");
    }

    /// Null for an error, as when a page goes away during the command.
    fn send(&mut self, method: &str, params: Value) -> Value {
        self.commands += 1;
        let mut command = json!({"id": self.commands, "method": method, "params": params});
        if !self.session.is_null() {
            command["sessionId"] = self.session.clone();
        }
        write!(self.chromium.child.stdin.as_ref().unwrap(), "{command}\0").unwrap();
        loop {
            let mut message = Vec::new();
            self.answers.read_until(0, &mut message).unwrap();
            assert_eq!(message.pop(), Some(0), "Chromium has ended, or is not installed");
            let mut message: Value = serde_json::from_slice(&message).unwrap();
            if message["id"] == self.commands {
                return message["result"].take();
            }
        }
    }
}
