//! The table of built-in descriptors.

use shapedb::describe::Recipe;

#[test]
fn every_recipe_is_stored_under_its_name_and_round_trips() {
    for &name in Recipe::NAMES {
        let recipe = Recipe::from_name(name).unwrap();
        assert_eq!(recipe.name(), name);
        let json = serde_json::to_string(&recipe).unwrap();
        assert!(json.starts_with(&format!(r#"{{"descriptor":"{name}""#)), "{json}");
        assert_eq!(serde_json::from_str::<Recipe>(&json).unwrap(), recipe);
    }
}

#[test]
fn unknown_descriptor_name_is_rejected_with_the_valid_names() {
    let error = Recipe::from_name("shot").unwrap_err().to_string();
    assert!(error.contains(r#""shot" is not one of pod, spin"#), "{error}");
}

#[test]
fn recipes_stored_without_the_newer_settings_keep_the_released_behavior() {
    for (name, parent, setting) in [
        ("pod", "/balls", "oriented"),
        ("mo1sift", "/views", "stretch"),
        ("mo1sift", "", "block_size"),
    ] {
        let recipe = Recipe::from_name(name).unwrap();
        let mut json = serde_json::to_value(&recipe).unwrap();
        json.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(setting).unwrap();
        assert_eq!(serde_json::from_value::<Recipe>(json).unwrap(), recipe);
    }
}
