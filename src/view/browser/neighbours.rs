//! The callers and the callees of one function, side by side.

use crossterm::event::KeyCode::{Backspace, Enter, Esc, Left, Right};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::cursor::Cursor;
use super::scene::{Name, Scene};
use super::screen::Input;
use super::style;
use crate::profile::{CallNode, CallOrder, CallTrees, Detail, FrameId, Weight};
use crate::view::report::percent_of;

/// The columns before a name.
const MARGIN: usize = 9;

#[derive(Default)]
struct Side {
    calls: Vec<(FrameId, Weight)>,
    cursor: Cursor,
}

pub struct NeighboursView {
    function: Name,
    /// Those that were in the middle before.
    history: Vec<Name>,
    total: Weight,
    own: Weight,
    /// Callers, then callees.
    sides: [Side; 2],
    active: usize,
}

impl NeighboursView {
    pub fn new(scene: &Scene, trees: &CallTrees, frame: FrameId) -> Self {
        let (function, (total, own, sides)) = (Name::of(scene.profile.frame(frame)), Default::default());
        let mut view = Self { function, history: Vec::new(), total, own, sides, active: 0 };
        view.rebuild(scene, trees);
        view
    }

    /// A stack counts once for each neighbour, however often recursion repeats the pair.
    pub fn rebuild(&mut self, scene: &Scene, trees: &CallTrees) {
        let profile = &*scene.profile;
        let by_function = match scene.settings.call_graph.detail {
            Detail::Function => trees.clone(),
            _ => CallTrees::new(trees.order, Detail::Function, false),
        };
        let sample = profile.frame_ids().find(|&frame| self.function.is(profile.frame(frame)));
        let is_it = |frame: FrameId| sample.is_some_and(|sample| by_function.is_same(&scene.profile, sample, frame));
        let (mut paths, mut seen) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
        (self.total, self.own) = Default::default();
        for bucket in scene.buckets(|zoom| !zoom.is_about_code()) {
            let (stack, mut is_inside) = (bucket.stack, is_it(bucket.leaf));
            seen.iter_mut().for_each(Vec::clear);
            for place in (0..stack.len()).filter(|&place| is_it(stack[place])) {
                is_inside = true;
                let neighbours = [(stack.get(place + 1), place + 1), (stack[..place].last(), stack.len() - place)];
                for (side, (neighbour, depth)) in neighbours.into_iter().enumerate() {
                    let is_new = |&&frame: &&FrameId| {
                        !seen[side].iter().any(|&it| by_function.is_same(&scene.profile, it, frame))
                    };
                    if let Some(&neighbour) = neighbour.filter(is_new) {
                        seen[side].push(neighbour);
                        paths[side].push((bucket, depth));
                    }
                }
            }
            self.total += if is_inside { bucket.weight } else { Weight::default() };
            self.own += if is_it(*stack.first().unwrap_or(&bucket.leaf)) { bucket.weight } else { Weight::default() };
        }
        for ((side, paths), order) in self.sides.iter_mut().zip(paths).zip([CallOrder::Callee, CallOrder::Caller]) {
            let calls = by_function.with_order(order).children(profile, &CallNode::above(paths));
            side.calls = calls.iter().map(|call| (call.frame, call.total)).collect();
        }
        if self.sides[self.active].calls.is_empty() {
            self.active = 1 - self.active;
        }
    }

    pub fn function(&self) -> Option<FrameId> {
        let side = &self.sides[self.active];
        side.calls.get(side.cursor.at).map(|&(frame, _)| frame)
    }

    /// Gives false if the input means nothing here.
    pub fn handle(&mut self, scene: &Scene, trees: &CallTrees, input: Input) -> bool {
        self.active = self.sides.iter().position(|side| side.cursor.clicked(input).is_some()).unwrap_or(self.active);
        match input {
            Input::Key(Left) => self.active = 0,
            Input::Key(Right) => self.active = 1,
            Input::Key(Enter) => {
                let Some(next) = self.function().map(|frame| Name::of(scene.profile.frame(frame))) else { return true };
                self.history.push(self.function.clone());
                self.go_to(scene, trees, next);
            }
            Input::Key(Esc | Backspace) => {
                let Some(earlier) = self.history.pop() else { return false };
                self.go_to(scene, trees, earlier);
            }
            _ => {
                let side = &mut self.sides[self.active];
                return side.cursor.handle(input, side.calls.len());
            }
        }
        true
    }

    fn go_to(&mut self, scene: &Scene, trees: &CallTrees, function: Name) {
        (self.function, self.sides) = (function, Default::default());
        self.rebuild(scene, trees);
    }

    pub fn draw(&mut self, scene: &Scene, buffer: &mut Buffer, area: Rect) {
        let share = |weight: Weight| style::percent(percent_of(weight.period, scene.period()));
        let (details, area) = style::first_line(area);
        let name = Span::styled(self.function.label.as_str(), style::BOLD);
        let dso = Span::styled(format!("  {}", self.function.dso), style::FAINT);
        let line = vec![share(self.total), " total ".into(), share(self.own), " self  ".into(), name, dso];
        style::put_item(buffer, details, line.into(), 0, false);

        let halves: [Rect; 2] = Layout::horizontal([Constraint::Fill(1); 2]).spacing(2).areas(area);
        for (index, (side, title)) in self.sides.iter_mut().zip(["Callers", "Callees"]).enumerate() {
            let (heading, list) = style::first_line(halves[index]);
            style::put(buffer, heading, format!("{:MARGIN$}{title}", "").into(), style::HEADING);
            let room = (side.cursor.shift == 0).then(|| usize::from(list.width).saturating_sub(MARGIN));
            side.cursor.draw(buffer, list, side.calls.len(), index == self.active, |line| {
                let (frame, weight) = side.calls[line];
                let label = scene.profile.frame(frame).label();
                let label = room.map_or_else(|| label.to_string(), |room| style::fit_name(&label, room));
                Line::from(vec![share(weight), "  ".into(), Span::styled(label, scene.label(frame).style)])
            });
        }
    }
}
