#version 120

uniform mat4 p3d_ModelViewProjectionMatrix;
uniform mat4 p3d_ModelViewMatrix;
uniform mat3 p3d_NormalMatrix;
uniform vec3 u_from;  // The two rows of the texture's transform.
uniform vec3 v_from;

attribute vec4 p3d_Vertex;
attribute vec3 p3d_Normal;
attribute vec4 tint;
attribute vec2 p3d_MultiTexCoord0;

varying vec3 own_position;
varying vec3 position;  // Like the normal, as the camera sees it.
varying vec3 normal;
varying vec4 color;
varying vec2 uv;

void main() {
    gl_Position = p3d_ModelViewProjectionMatrix * p3d_Vertex;
    own_position = p3d_Vertex.xyz;
    position = (p3d_ModelViewMatrix * p3d_Vertex).xyz;
    normal = p3d_NormalMatrix * p3d_Normal;
    color = tint;
    uv = vec3(p3d_MultiTexCoord0, 1.0) * mat2x3(u_from, v_from);
}
