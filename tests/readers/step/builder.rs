//! Writes small STEP files.

use std::fmt::Display;

use glam::DVec3;

use crate::{CORNERS, Mesh, QUADS, parse_mesh};

/// A reference to an instance, such as `#12`.
pub type Id = String;

#[derive(Clone, Default)]
pub struct StepBuilder {
    instances: Vec<String>,
}

/// A polygon of 40 sides has 0.4% less area than its circle.
pub const AREA_TOLERANCE: f64 = 0.006;

pub fn convert_cylindrical(radius: f64, angle: f64, z: f64) -> DVec3 {
    DVec3::new(radius * angle.cos(), radius * angle.sin(), z)
}

pub fn format_list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    format!("({})", items.join(","))
}

pub fn format_vector(vector: impl Into<DVec3>) -> String {
    format_list(vector.into().to_array().map(|value| format!("{value:?}")))
}

impl StepBuilder {
    pub fn add(&mut self, instance: impl Display) -> Id {
        let id = format!("#{}", self.instances.len() + 1);
        self.instances.push(format!("{id}={instance};\n"));
        id
    }

    pub fn add_point(&mut self, point: impl Into<DVec3>) -> Id {
        self.add(format!("CARTESIAN_POINT('',{})", format_vector(point)))
    }

    pub fn add_direction(&mut self, direction: DVec3) -> Id {
        self.add(format!("DIRECTION('',{})", format_vector(direction)))
    }

    pub fn add_frame(&mut self, origin: impl Into<DVec3>, z_axis: DVec3) -> Id {
        let origin = self.add_point(origin);
        let z_axis = self.add_direction(z_axis);
        self.add(format!("AXIS2_PLACEMENT_3D('',{origin},{z_axis},$)"))
    }

    /// Adds an analytic surface whose frame is the identity.
    pub fn add_surface(&mut self, kind: &str, parameters: &str) -> Id {
        let frame = self.add_frame(DVec3::ZERO, DVec3::Z);
        self.add(format!("{kind}('',{frame}{parameters})"))
    }

    pub fn add_circle(&mut self, centre: impl Into<DVec3>, axis: DVec3, radius: f64) -> Id {
        let frame = self.add_frame(centre, axis);
        self.add(format!("CIRCLE('',{frame},{radius:?})"))
    }

    pub fn add_polyline(&mut self, points: &[DVec3]) -> Id {
        let points = format_list(points.iter().map(|&point| self.add_point(point)));
        self.add(format!("POLYLINE('',{points})"))
    }

    /// Returns an oriented edge along `curve`.
    pub fn add_edge(&mut self, curve: &Id, start: impl Into<DVec3>, end: impl Into<DVec3>) -> Id {
        let [start, end] = [start.into(), end.into()].map(|point| {
            let point = self.add_point(point);
            self.add(format!("VERTEX_POINT('',{point})"))
        });
        let edge = self.add(format!("EDGE_CURVE('',{start},{end},{curve},.T.)"));
        self.add(format!("ORIENTED_EDGE('',*,*,{edge},.T.)"))
    }

    pub fn add_polyline_edge(&mut self, points: &[DVec3]) -> Id {
        let curve = self.add_polyline(points);
        self.add_edge(&curve, points[0], points[points.len() - 1])
    }

    pub fn add_edge_loop(&mut self, edges: &[Id]) -> Id {
        self.add(format!("EDGE_LOOP('',{})", format_list(edges)))
    }

    /// Adds a loop of one circle, counterclockwise about `axis`.
    pub fn add_circle_loop(&mut self, centre: impl Into<DVec3>, axis: DVec3, radius: f64) -> Id {
        let centre = centre.into();
        let circle = self.add_circle(centre, axis, radius);
        let vertex = centre + radius * axis.normalize().any_orthonormal_vector();
        let edge = self.add_edge(&circle, vertex, vertex);
        self.add_edge_loop(&[edge])
    }

    pub fn add_polygon(&mut self, points: impl IntoIterator<Item = impl Into<DVec3>>) -> Id {
        let points = format_list(points.into_iter().map(|point| self.add_point(point)));
        self.add(format!("POLY_LOOP('',{points})"))
    }

    fn add_bounds(&mut self, loops: &[Id]) -> String {
        format_list(loops.iter().map(|id| self.add(format!("FACE_BOUND('',{id},.T.)"))))
    }

    pub fn add_face(&mut self, surface: &Id, loops: &[Id]) -> Id {
        let bounds = self.add_bounds(loops);
        self.add(format!("ADVANCED_FACE('',{bounds},{surface},.T.)"))
    }

    pub fn add_solid(&mut self, faces: &[Id]) -> Id {
        let shell = self.add(format!("CLOSED_SHELL('',{})", format_list(faces)));
        self.add(format!("MANIFOLD_SOLID_BREP('',{shell})"))
    }

    /// Adds the box that `assert_box` expects.
    pub fn add_box(&mut self) -> Id {
        let faces = QUADS.map(|side| {
            let polygon = self.add_polygon(side.map(|corner| CORNERS[corner as usize]));
            let bounds = self.add_bounds(&[polygon]);
            self.add(format!("FACE('',{bounds})"))
        });
        self.add_solid(&faces)
    }

    pub fn add_representation(&mut self, items: &[&Id]) -> Id {
        self.add(format!("SHAPE_REPRESENTATION('',{},$)", format_list(items)))
    }

    /// Returns the definition of a product with this shape.
    pub fn add_product(&mut self, representation: &Id) -> Id {
        let product = self.add("PRODUCT('part','part','',())");
        let formation = self.add(format!("PRODUCT_DEFINITION_FORMATION('','',{product})"));
        let definition = self.add(format!("PRODUCT_DEFINITION('','',{formation},$)"));
        let shape = self.add(format!("PRODUCT_DEFINITION_SHAPE('','',{definition})"));
        self.add(format!("SHAPE_DEFINITION_REPRESENTATION({shape},{representation})"));
        definition
    }

    pub fn to_text(&self) -> String {
        format!(
            "ISO-10303-21;\nHEADER;\nENDSEC;\nDATA;\n{}ENDSEC;\nEND-ISO-10303-21;\n",
            self.instances.concat()
        )
    }

    /// Returns a file with one product that consists of `items`.
    pub fn finish_part(mut self, items: &[&Id]) -> String {
        let representation = self.add_representation(items);
        self.add_product(&representation);
        self.to_text()
    }

    #[track_caller]
    pub fn read_face(mut self, surface: &Id, loops: &[Id]) -> Mesh {
        let face = self.add_face(surface, loops);
        parse_mesh("step", self.finish_part(&[&face]))
    }
}
