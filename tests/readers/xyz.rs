//! XYZ: column selection, header lines and malformed rows.

use super::*;

/// Formats the box's corners with `template`, in which `I` stands for the point number and `X`,
/// `Y` and `Z` for the coordinates.
fn format_rows(template: &str) -> String {
    format_lines(CORNERS.iter().enumerate(), |(index, [x, y, z])| {
        let row = template.replace('I', &(index + 1).to_string());
        row.replace('X', &x.to_string()).replace('Y', &y.to_string()).replace('Z', &z.to_string())
    })
}

#[track_caller]
fn assert_corners(text: &str) {
    let mesh = try_parse_mesh("xyz", text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(mesh, Mesh::from_points(&CORNERS).unwrap(), "{text}");
}

#[test]
fn delimiters_and_decimal_marks_are_detected() {
    for template in [
        "X,Y,Z",
        "X, Y, Z",
        "X ; Y ; Z",
        "X|Y|Z",
        "  X   Y\tZ ",
        "X\t\tY\t\tZ",
        "X Y Z\t255",
        "X,Y,Z,north wall;left",
        "\"X\", \"Y\", \"Z\"",
        "X Y Z # 12\" pipe",
        "X,Y,Z#note",
        "pI X Y Z",
        "X Y Z 0 0 1 255 0 0",
    ] {
        assert_corners(&format_rows(template));
    }
    for template in ["X;Y;Z", "X Y Z", "X\tY\tZ", "\"X\",\"Y\",\"Z\",red"] {
        assert_corners(&format_rows(template).replace('.', ","));
    }
    assert_corners(&format!("sep=:\r\n{}", format_rows("X:Y:Z")));
    assert_corners(&format!("{}nan nan nan\n# end\n", format_rows("X Y Z")));
}

#[test]
fn columns_are_selected_by_name() {
    for (header, template) in [
        ("Point,Easting,Northing,Elevation", "I,X,Y,Z"),
        ("Point,Northing,Easting,Elevation,Code", "I,Y,X,Z,tree"),
        ("P N E H", "I Y X Z"),
        ("N,X,Y,Z", "I,X,Y,Z"),
        ("id;Z (mm);X (mm);Y (mm)", "7;Z;X;Y"),
        ("Id X [m] Y [m] Z [m]", "I X Y Z"),
        ("Point name\tx\ty\tz", "P I\tX\tY\tZ"),
        ("Point name, X, Y, Z", "I, X, Y, Z"),
        ("Point ID Y X Z", "I Y X Z"),
        ("//Z,X,Y", "Z,X,Y"),
        ("#,X,Y,Z", "I,X,Y,Z"),
        (",x,y,z", "I,X,Y,Z"),
        ("# id x y z", "I X Y Z"),
        ("# columns: z x y", "Z X Y 9 9 9"),
        ("# exported x y z and colour", "X Y Z 9"),
        ("normal_x,normal_y,normal_z,PosX,PosY,PosZ", "0,0,1,X,Y,Z"),
        ("\"Temp\",\"Points:0\",\"Points:1\",\"Points:2\"", "20,X,Y,Z"),
        ("Id,u,v,w", "I,X,Y,Z"),
        (",0,1,2", "I,X,Y,Z"),
        ("Time,Xm,Ym,Zm", "0.5,X,Y,Z"),
        ("intensity,Points_m_XYZ:0,Points_m_XYZ:1,Points_m_XYZ:2", "9,X,Y,Z"),
        ("Id,X,Y,Value", "I,X,Y,Z"),
        ("x y z", "pI X Y Z"),
    ] {
        assert_corners(&format!("{header}\n{}", format_rows(template)));
    }
}

#[test]
fn titles_counts_units_and_totals_are_skipped() {
    let long_comment = "# note\n".repeat(500);
    for preamble in [
        "8\n",
        "8 points\n",
        "Scan of May 3\n\n",
        "North east corner\n",
        "Point cloud data export\n",
        "3D scan 2024\n2024-05-03 10:00:00\n",
        "Origin: 1 2 3\n",
        "Scan 3 2024\nx y z i\nmm mm mm -\n",
        "//X Y Z I\n8\n",
        &long_comment,
    ] {
        assert_corners(&format!("{preamble}{}", format_rows("X Y Z 9")));
    }
    let rows = format_rows("I,X,Y,Z");
    assert_corners(&format!("Report,,,\n,,,\nid,x,y,z\n,mm,mm,mm\n{rows}Total,6,8,12\n,,,\n"));
}

#[test]
fn malformed_first_row_is_an_error() {
    for row in
        ["1 x 3", "x 2 3", "1 2", "1.5", "1.O 2 3", "1.5 n/a n/a", "1.5mm 2.5mm 3.5mm", "1;2;3"]
    {
        for delimiter in [" ", ",", "\t"] {
            let rows = format!("{row}\n{}", format_rows("X Y Z")).replace(' ', delimiter);
            assert_error_contains(try_parse_mesh("xyz", &rows), "line 1: expected three numbers");
            let with_header = "x y z\n".replace(' ', delimiter) + &rows;
            assert_error_contains(
                try_parse_mesh("xyz", with_header),
                "line 2: expected three numbers",
            );
        }
    }
    let rows = format_rows("I,X,Y,Z");
    assert_error_contains(
        try_parse_mesh("xyz", format!("id,x,y,z\n0,1,2,\n{rows}")),
        "line 2: expected three",
    );
    assert_error_contains(
        try_parse_mesh("xyz", format!("id,x,y,z\n0,a,b,c\n{rows}")),
        "line 2: expected three",
    );
    let missing_cell = format_rows("X\tY\tZ\t9") + "1\t\t3\t9\n";
    assert_error_contains(try_parse_mesh("xyz", missing_cell), "line 9: expected three");
}

#[test]
fn ambiguous_files_are_rejected_with_the_cause() {
    for (text, cause) in [
        (format_rows("I X Y Z"), "line 1: column 1 holds distinct whole numbers"),
        (format!("a,b,c,d\n{}", format_rows("I,X,Y,Z")), "may be a point number"),
        (format!("x y z\n{}", format_rows("\"I\" X Y Z")), "may be a point number"),
        ("0 0 1.5 2.5 3.5\n0 1 4.5 5.5 6.5\n".to_owned(), "may be a row and a column"),
        (format!("intensity,u,v,w\n{}", format_rows("9,X,Y,Z")), "is not a coordinate"),
        (format!("Longitude,Latitude,Altitude\n{}", format_rows("X,Y,Z")), "holds an angle"),
        (format!("X (m),Y (m),Z (mm)\n{}", format_rows("X,Y,Z")), "have different units"),
        (format!("id,x,y\n{}", format_rows("I,X,Y")), "no z column"),
        (format_rows("X\tY\tZ") + "1,234\t0\t0\n", "line 9: the coordinates contain both"),
        (format_rows("X,Y,Z,\"a").replacen("\"a", "a", 7), "line 8: the quote before \"a\""),
    ] {
        assert_error_contains(try_parse_mesh("xyz", text), cause);
    }
}

#[test]
fn large_file_keeps_order_and_line_numbers_across_chunks() {
    let points = build_grid(350).vertices;
    let rows = format_lines(&points, |[x, y, z]| format!("{x},{y},{z},\"two\r\nlines\"\r"));
    assert!(rows.len() > 2 << 20);
    assert!(parse_mesh("xyz", &rows) == Mesh::from_points(&points).unwrap());
    let expected = format!("line {}: expected three numbers", 2 * points.len() + 1);
    assert_error_contains(try_parse_mesh("xyz", rows + "1,2,x\n"), &expected);
}
