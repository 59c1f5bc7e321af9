//! The flame graph: callers above their callees, each as wide as its share of the samples.

use std::hash::BuildHasher;
use std::ops::Range;

use crossterm::event::KeyCode::{Backspace, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Up};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use super::scene::{Name, Scene};
use super::screen::Input;
use super::style::{self, fit_name};
use crate::perfdata::CpuMode;
use crate::profile::{CallNode, CallOrder, CallTrees, FrameId, FrameRef};
use crate::view::report::percent_of;

/// Light colours of the fixed 256, which carry black text on any terminal.
const USER_COLORS: [u8; 6] = [209, 214, 215, 216, 221, 222];
const KERNEL_COLORS: [u8; 4] = [176, 182, 183, 218];
const INLINED_COLORS: [u8; 3] = [115, 151, 152];
const UNNAMED_COLORS: [u8; 2] = [250, 252];
const MATCH_COLOR: u8 = 45;
const INK: u8 = 16;
/// The node above all stacks.
const ROOT: usize = 0;

struct Node {
    call: CallNode,
    parent: usize,
    depth: usize,
    children: Option<Range<usize>>,
}

pub struct FlameView {
    trees: CallTrees,
    nodes: Vec<Node>,
    /// The node that fills the width.
    focus: usize,
    selected: usize,
    /// The depth of the first line.
    top: usize,
    /// Where nodes were last drawn, line by line and from the left.
    boxes: Vec<(Rect, usize)>,
    /// The frames down to the selected node, and the depth of the focus, to find both in a later profile.
    trail: (Vec<Name>, usize),
}

impl FlameView {
    pub fn new(scene: &Scene, trees: &CallTrees) -> Self {
        let call = CallNode::above(scene.buckets(|_| true).map(|bucket| (bucket, 0)));
        Self {
            trees: trees.with_order(CallOrder::Caller),
            nodes: vec![Node { call, parent: ROOT, depth: 0, children: None }],
            focus: ROOT,
            selected: ROOT,
            top: 0,
            boxes: Vec::new(),
            trail: Default::default(),
        }
    }

    pub fn rebuild(&mut self, scene: &Scene, trees: &CallTrees) {
        let Self { trail: (names, focus_depth), top, .. } = std::mem::replace(self, Self::new(scene, trees));
        for name in &names {
            let mut children = self.children(scene, self.selected);
            let Some(child) = children.find(|&it| name.is(scene.profile.frame(self.nodes[it].call.frame))) else {
                break;
            };
            self.selected = child;
            self.focus = if self.nodes[child].depth <= focus_depth { child } else { self.focus };
        }
        (self.trail, self.top) = ((names, focus_depth), top);
    }

    pub fn function(&self) -> Option<FrameId> {
        (self.selected != ROOT).then(|| self.nodes[self.selected].call.frame)
    }

    fn children(&mut self, scene: &Scene, node: usize) -> Range<usize> {
        if self.nodes[node].children.is_none() {
            let (start, depth) = (self.nodes.len(), self.nodes[node].depth + 1);
            let calls = self.trees.children(&scene.profile, &self.nodes[node].call);
            self.nodes.extend(calls.into_iter().map(|call| Node { call, parent: node, depth, children: None }));
            self.nodes[node].children = Some(start..self.nodes.len());
        }
        self.nodes[node].children.clone().unwrap_or_default()
    }

    /// The node and its callers, without the root.
    fn ancestry(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| Some(self.nodes[node].parent)).take_while(|&node| node != ROOT)
    }

    /// Gives false if the input means nothing here.
    pub fn handle(&mut self, scene: &Scene, input: Input) -> bool {
        let page = self.boxes.last().map_or(1, |(area, _)| area.y as isize);
        match input {
            Input::Key(Up) => self.descend(scene, -1),
            Input::Key(Down) => self.descend(scene, 1),
            Input::Key(PageUp) => self.descend(scene, -page),
            Input::Key(PageDown | Char(' ')) => self.descend(scene, page),
            Input::Key(End) => self.descend(scene, isize::MAX),
            Input::Wheel(lines) => self.descend(scene, lines),
            Input::Key(Home) => (self.focus, self.selected) = (ROOT, ROOT),
            Input::Key(Left) => self.step_aside(-1),
            Input::Key(Right) => self.step_aside(1),
            Input::Key(Enter | Char('+')) => self.focus = self.selected,
            Input::Key(Esc | Backspace | Char('-')) if self.focus != ROOT => {
                let samples = self.nodes[self.focus].call.total.samples;
                let wider = self.ancestry(self.focus).find(|&node| self.nodes[node].call.total.samples > samples);
                self.focus = wider.unwrap_or(ROOT);
            }
            Input::Click(place) => {
                if let Some(&(_, node)) = self.boxes.iter().find(|(area, _)| area.contains(place)) {
                    self.focus = if node == self.selected { node } else { self.focus };
                    self.selected = node;
                }
            }
            Input::Key(_) => return false,
        }
        let frames =
            self.ancestry(self.selected).map(|node| Name::of(scene.profile.frame(self.nodes[node].call.frame)));
        self.trail = (frames.collect(), self.nodes[self.focus].depth);
        self.trail.0.reverse();
        true
    }

    /// Goes to the heaviest callee or towards the focus, or up to the caller, so many times.
    fn descend(&mut self, scene: &Scene, lines: isize) {
        for _ in 0..lines.unsigned_abs() {
            let towards_focus = self.ancestry(self.focus).find(|&node| self.nodes[node].parent == self.selected);
            let next = match lines < 0 {
                true => (self.selected != ROOT).then(|| self.nodes[self.selected].parent),
                false => towards_focus.or_else(|| self.children(scene, self.selected).next()),
            };
            let Some(next) = next else { return };
            self.selected = next;
        }
    }

    /// Goes to the next box on the line, or else to the next sibling, which is too narrow to have one.
    fn step_aside(&mut self, step: isize) {
        let Node { depth, parent, .. } = self.nodes[self.selected];
        let place = self.boxes.iter().position(|&(_, node)| node == self.selected);
        let beside = place.and_then(|place| self.boxes.get(place.checked_add_signed(step)?)).map(|&(_, node)| node);
        let is_sibling = |node: &usize| self.nodes[parent].children.as_ref().is_some_and(|all| all.contains(node));
        let sibling = self.selected.checked_add_signed(step).filter(is_sibling);
        let next = beside.filter(|&node| self.nodes[node].depth == depth);
        self.selected = next.or(sibling.filter(|_| depth > self.nodes[self.focus].depth)).unwrap_or(self.selected);
    }

    pub fn draw(&mut self, scene: &Scene, buffer: &mut Buffer, area: Rect) {
        let (details, area) = style::first_line(area);
        style::put_item(buffer, details, self.details(scene), 0, false);
        self.lay_out(scene, area);
        let wanted = scene.filter.to_lowercase();
        for &(area, node) in &self.boxes {
            let frame = (node != ROOT).then(|| scene.profile.frame(self.nodes[node].call.frame));
            let label = frame.map_or("all".into(), |frame| self.trees.label(frame));
            let mut look = Style::new().fg(Color::Indexed(INK)).bg(Color::Indexed(color(frame)));
            if !wanted.is_empty() && frame.is_some() && label.to_lowercase().contains(&wanted) {
                look = look.bg(Color::Indexed(MATCH_COLOR)).add_modifier(Modifier::BOLD | Modifier::UNDERLINED);
            }
            let text = if area.width > 2 { fit_name(&label, usize::from(area.width) - 1) } else { String::new() };
            style::put(buffer, area, format!("▏{text}").into(), look);
            if node == self.selected {
                style::select(buffer, area);
            }
        }
    }

    fn details(&self, scene: &Scene) -> Line<'static> {
        let CallNode { total, own, .. } = self.nodes[self.selected].call;
        let share = |period| style::percent(percent_of(period, scene.period()));
        let mut line = Line::from(vec![share(total.period), " total ".into(), share(own.period), " self  ".into()]);
        match self.function().map(|frame| scene.profile.frame(frame)) {
            Some(frame) => line.extend([
                Span::styled(self.trees.label(frame).into_owned(), style::BOLD),
                Span::styled(format!("  {}", frame.dso_name()), style::FAINT),
            ]),
            None => line.push_span(Span::styled("all", style::BOLD)),
        }
        line
    }

    /// Places the nodes that are at least half a column wide, down to the last line.
    fn lay_out(&mut self, scene: &Scene, area: Rect) {
        let (height, depth) = (usize::from(area.height).max(1), self.nodes[self.selected].depth);
        // Some callees stay in view below the cursor.
        self.top = self.top.clamp((depth + 1 + height / 3).saturating_sub(height), depth);
        let mut above_focus: Vec<usize> = self.ancestry(self.focus).collect();
        let scale = f64::from(area.width) / self.nodes[self.focus].call.total.period.max(1) as f64;
        let column = |period: u64| ((period as f64 * scale).round() as u16).min(area.width);
        self.boxes.clear();
        // Each node with the period to its left.
        let mut line = vec![(ROOT, 0_u64)];
        for depth in 0..self.top + usize::from(area.height) {
            let (on_path, mut below) = (above_focus.pop(), Vec::new());
            for (node, mut start) in line {
                let (left, right) = (column(start), column(start.saturating_add(self.nodes[node].call.total.period)));
                if left == right {
                    continue;
                } else if let Some(y) = depth.checked_sub(self.top) {
                    self.boxes.push((Rect::new(area.x + left, area.y + y as u16, right - left, 1), node));
                }
                for child in on_path.map_or_else(|| self.children(scene, node), |next| next..next + 1) {
                    below.push((child, start));
                    start = start.saturating_add(self.nodes[child].call.total.period);
                }
            }
            line = below;
        }
    }
}

/// By the kind of code, and then by name, so that a function keeps its colour.
fn color(frame: Option<FrameRef<'_>>) -> u8 {
    let Some(frame) = frame else { return UNNAMED_COLORS[0] };
    let colors: &[u8] = match frame.name() {
        None => &UNNAMED_COLORS,
        Some(_) if frame.is_inlined() => &INLINED_COLORS,
        Some(_) if frame.mode() == CpuMode::Kernel => &KERNEL_COLORS,
        Some(_) => &USER_COLORS,
    };
    colors[foldhash::quality::FixedState::default().hash_one(frame.label()) as usize % colors.len()]
}
